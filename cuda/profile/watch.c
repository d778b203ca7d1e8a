/* What one request asks for: lines and sectors of global memory, or passes through the banks. */
#include "profile/watch.h"

enum {
    WORD = 4,
    BANKS = 32,
    /* Each site is recorded this often in a CTA, however long the trace. */
    LEAST_RECORDED = 64,
    BANK_SAMPLING = 16
};

/* Local memory is interleaved by words, as on a GPU, and lies beyond any real address. */
static uint64_t address_of(const ts_watch *watch, const ts_reach *reach, int warp, uint32_t lane,
                           int word) {
    uint64_t address = reach->first + reach->offsets.lane[lane] + (uint64_t)word * WORD;
    if (reach->space != TS_SPACE_LOCAL)
        return address;
    uint64_t warp_index = (uint64_t)watch->cta->index % (1 << 20) * TS_LANES + (uint64_t)warp;
    return UINT64_C(1) << 62 | warp_index << 26 | (address / WORD * TS_LANES + lane) * WORD;
}

/* How many lanes have this one's offset, if it is the first to have it; else 0. */
static int lanes_alike(const ts_reach *reach, uint32_t lane) {
    uint32_t alike = 0;
    TS_ALL_LANES(l) alike |= (uint32_t)(reach->offsets.lane[l] == reach->offsets.lane[lane]) << l;
    alike &= reach->lanes;
    return (uint32_t)__builtin_ctz(alike) == lane ? __builtin_popcount(alike) : 0;
}

static bool ascends(const ts_reach *reach) {
    int64_t last = -1;
    TS_EACH_LANE(lane, reach->lanes) {
        if (reach->offsets.lane[lane] <= last)
            return false;
        last = reach->offsets.lane[lane];
    }
    return true;
}

/* Wide accesses go by halves or quarters of the warp, two of which may share a pass if their lanes
 * want only as much as one could. */
static void count_passes(const ts_instruction *instruction, const ts_reach *reach,
                         ts_banks_of_site *banks) {
    int width = TS_MAX(reach->bytes / WORD, 1), part_lanes = TS_LANES / width, passes = 0,
        words = 0;
    bool is_atomic = ts_is_atomic(instruction);
    for (int first = 0; first < TS_LANES; first += part_lanes) {
        int in_bank[BANKS] = {0}, most = 0;
        uint32_t seen[TS_LANES];
        int count = 0;
        TS_EACH_LANE(lane, reach->lanes & UINT32_MAX >> (TS_LANES - part_lanes) << first) {
            uint32_t word = (uint32_t)(reach->first + reach->offsets.lane[lane]) / WORD;
            bool is_new = true;
            for (int i = 0; i < count && !is_atomic; i++)
                is_new &= seen[i] != word;
            seen[count] = word;
            count += is_new;
            in_bank[word % BANKS] += is_new;
            most = TS_MAX(most, in_bank[word % BANKS]);
        }
        passes += reach->space == TS_SPACE_CONSTANT ? count : most;
        words += count * width;
    }
    int least = (words + BANKS - 1) / BANKS;
    if (width > 1 && 2 * words <= passes * BANKS && passes <= width && !is_atomic)
        passes = (passes + 1) / 2;
    banks->requests++;
    banks->passes += passes;
    banks->least_passes += width > 1 && passes <= width ? passes : least;
}

static tilesim_status trace(ts_watch *watch, ts_site_record *site, const ts_reach *reach,
                            ts_traced_request request, tilesim_error **error) {
    ts_traffic_of_site *far = &site->site.far;
    bool is_local = reach->space == TS_SPACE_LOCAL, are_apart = is_local || ascends(reach);
    int words = is_local ? (reach->bytes + WORD - 1) / WORD : 1,
        meetings[TS_LANES][TS_LINE / TS_SECTOR] = {{0}};
    for (int word = 0; word < words; word++)
        TS_EACH_LANE(lane, reach->lanes) {
            int alike = are_apart ? 1 : lanes_alike(reach, lane), at = watch->line_count - 1;
            if (!alike)
                continue;
            uint64_t address = address_of(watch, reach, request.warp, lane, word);
            while (at >= request.first_line && watch->lines[at].line != address / TS_LINE)
                at--;
            if (at < request.first_line) {
                at = watch->line_count;
                TS_PUSH(&watch->arena, watch->lines, watch->line_count,
                        (ts_traced_line){address / TS_LINE, 0});
            }
            int sector = (int)(address % TS_LINE / TS_SECTOR),
                *most = &meetings[(at - request.first_line) % TS_LANES][sector];
            watch->lines[at].sectors |= (uint8_t)(1 << sector);
            far->bytes += word ? 0 : reach->bytes;
            if (site->line_updates && alike > *most) {
                far->updates += alike - *most;
                site->line_updates[address / TS_LINE % TS_LINE_BINS] += alike - *most;
            }
            *most = TS_MAX(*most, alike);
        }
    request.line_count = watch->line_count - request.first_line;
    watch->warp_lines[request.warp] += request.line_count;
    far->requests++;
    far->lines += request.line_count;
    TS_PUSH(&watch->arena, watch->requests, watch->request_count, request);
    return TILESIM_OK;
}

static tilesim_status record(ts_watch *watch, const ts_instruction *instruction,
                             const ts_reach *reach, int warp, uint64_t clock,
                             tilesim_error **error) {
    ts_site_record **own = &watch->log->sites[instruction->site];
    if (!*own) {
        TS_NEW(&watch->log->arena, *own, 1);
        (*own)->site.instruction = instruction;
        if (ts_is_atomic(instruction))
            TS_NEW(&watch->log->arena, (*own)->line_updates, TS_LINE_BINS);
    }
    ts_site_record *site = *own;
    if (site->cta != watch->cta->index + 1)
        site->recorded_in_cta = site->near_in_cta = 0;
    site->cta = watch->cta->index + 1;
    if (reach->space == TS_SPACE_SHARED || reach->space == TS_SPACE_CONSTANT) {
        site->near_requests++;
        if (!site->near_in_cta++ ||
            ts_mix((uint64_t)site->cta, (uint64_t)site->near_in_cta) % BANK_SAMPLING == 0)
            count_passes(instruction, reach, &site->site.near);
        return TILESIM_OK;
    }
    site->site.allocation = !site->far_requests++ || site->site.allocation == reach->allocation
                                ? reach->allocation
                                : TS_IN_SEVERAL;
    uint32_t farthest = 0;
    TS_ALL_LANES(l) farthest = TS_MAX(farthest, reach->offsets.lane[l]);
    site->site.lowest = site->site.end ? TS_MIN(site->site.lowest, reach->first) : reach->first;
    site->site.end = TS_MAX(site->site.end, reach->first + farthest + (uint64_t)reach->bytes);
    if (watch->warp_lines[warp] >= watch->most_warp_lines &&
        site->recorded_in_cta >= LEAST_RECORDED) {
        watch->is_cut = true;
        return TILESIM_OK;
    }
    site->recorded_in_cta++;
    return trace(watch, site, reach,
                 (ts_traced_request){clock, instruction->site, warp, watch->line_count, 0}, error);
}

static void on_access(ts_watcher *watcher, const ts_instruction *instruction, const ts_reach *reach,
                      int warp, uint64_t clock) {
    ts_watch *watch = (ts_watch *)watcher;
    watch->has_failed |= record(watch, instruction, reach, warp, clock, NULL) != TILESIM_OK;
}

void ts_watch_begin(ts_watch *watch, ts_watch_log *log, const ts_cta *cta, int most_lines) {
    *watch = (ts_watch){.watcher = {on_access},
                        .log = log,
                        .cta = cta,
                        .most_warp_lines = most_lines / cta->warp_count + 1};
}
