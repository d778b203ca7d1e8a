/* What one request asks for: lines and sectors of global memory, or passes through the banks. */
#include "profile/watch.h"

enum {
    WORD = 4,
    BANKS = 32,
    /* Each site is recorded this often in a CTA, however long the trace. */
    LEAST_RECORDED = 64,
    BANK_SAMPLING = 64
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

/* For each sector, the most lanes that meet at one address. */
static void count_updates(const ts_reach *reach, ts_site_record *site) {
    uint64_t sectors[TS_LANES];
    int most[TS_LANES] = {0}, count = 0;
    TS_EACH_LANE(lane, reach->lanes) {
        uint32_t alike = 0;
        int at = 0;
        TS_ALL_LANES(l) alike |= reach->offsets.lane[l] == reach->offsets.lane[lane] ? 1U << l : 0;
        sectors[count] = (reach->first + reach->offsets.lane[lane]) / TS_SECTOR;
        while (sectors[at] != sectors[count])
            at++;
        count += at == count;
        most[at] = TS_MAX(most[at], __builtin_popcount(alike & reach->lanes));
    }
    for (int i = 0; i < count; i++) {
        site->site.far.updates += most[i];
        site->line_updates[sectors[i] * TS_SECTOR / TS_LINE % TS_LINE_BINS] += most[i];
    }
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
            banks->odd_words |= word % 4;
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
    banks->words += words;
    banks->passes += passes;
    banks->least_passes += width > 1 && passes <= width ? passes : least;
}

/* Adds the lines of one word of each lane, or of all that it has if those lie together. */
static tilesim_status add_lines(ts_watch *watch, ts_traffic_of_site *far, const ts_reach *reach,
                                int warp, int word, tilesim_error **error) {
    int bytes = reach->space == TS_SPACE_LOCAL ? TS_MIN(reach->bytes, WORD) : reach->bytes,
        count = 0, at = 0;
    uint64_t lines[TS_LANES + 1], starts[TS_LANES] = {0}; /* a bit for each two bytes of a line */
    unsigned sectors[TS_LANES] = {0};
    TS_EACH_LANE(lane, reach->is_uniform && reach->space != TS_SPACE_LOCAL
                           ? reach->lanes & -reach->lanes
                           : reach->lanes) {
        uint64_t address = address_of(watch, reach, warp, lane, word);
        lines[count] = address / TS_LINE;
        if (lines[at] != lines[count])
            for (at = 0; lines[at] != lines[count];)
                at++;
        count += at == count;
        starts[at] |= UINT64_C(1) << address % TS_LINE / 2;
        sectors[at] |= 1U << address % TS_LINE / TS_SECTOR;
    }
    int places = 0;
    for (int i = 0; i < count; i++) {
        places += __builtin_popcountll(starts[i]);
        TS_PUSH(&watch->arena, watch->lines, watch->line_count,
                (ts_traced_line){lines[i], (uint8_t)sectors[i]});
    }
    far->bytes += bytes > 1 ? places * bytes : TS_MIN(2 * places, __builtin_popcount(reach->lanes));
    return TILESIM_OK;
}

static tilesim_status trace(ts_watch *watch, ts_site_record *site, const ts_reach *reach,
                            ts_traced_request request, tilesim_error **error) {
    ts_traffic_of_site *far = &site->site.far;
    for (int word = 0; word == 0 || (reach->space == TS_SPACE_LOCAL && word * WORD < reach->bytes);
         word++)
        TS_TRY(add_lines(watch, far, reach, request.warp, word, error));
    if (site->line_updates)
        count_updates(reach, site);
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
        watch->log->near_requests++;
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
