/* Reuse within one CTA.
 *
 * The interpreter runs one warp after another, where an SM runs them side by side. So the requests
 * are first put in the order of their warps' clocks. Each line's distance is then the number of
 * other lines since its last use, which a Fenwick tree over the trace counts. */
#include "profile/lines.h"
#include "profile/watch.h"
#include <stdlib.h>

/* For this many instructions a sector that one warp has asked for is still on its way. */
enum { IN_FLIGHT_INSTRUCTIONS = 32 };

typedef struct {
    ts_watch *watch;
    ts_line_map map;
    int *tree; /* marks the latest use of each line */
    int position, lines;
    ts_cta_trace trace;
} walk;

static void mark(walk *self, int64_t position, int change) {
    for (; position <= self->watch->line_count; position += position & -position)
        self->tree[position] += change;
}

static int marks_up_to(const walk *self, int64_t position) {
    int count = 0;
    for (; position; position &= position - 1)
        count += self->tree[position];
    return count;
}

static int by_clock(const void *left, const void *right) {
    const ts_traced_request *a = left, *b = right;
    return a->clock != b->clock ? (a->clock > b->clock) - (a->clock < b->clock)
                                : a->first_line - b->first_line;
}

/* DRAM gives two sectors at a time. */
static unsigned in_pairs(unsigned sectors) {
    return sectors | (sectors & 5) << 1 | (sectors & 10) >> 1;
}

/* Returns the distance that the request has to wait for, or TS_DISTANCES for a new sector. */
static int touch(walk *self, const ts_traced_request *request, ts_traced_line line, ts_site *site) {
    ts_traffic_of_site *far = &site->far;
    ts_known_line *known = ts_line_at(&self->map, line.line);
    bool stores = ts_is_store(site->instruction),
         writes = stores || ts_is_atomic(site->instruction);
    int distance = 0;
    if (known->toucher) {
        distance =
            ts_distance_class((double)TS_LINE * (self->lines - marks_up_to(self, known->toucher)));
        mark(self, known->toucher, -1);
    }
    self->lines += !known->toucher;
    mark(self, known->toucher = ++self->position, 1);
    unsigned moved = stores ? line.sectors : in_pairs(line.sectors),
             fresh = line.sectors & ~known->held,
             first = moved & ~(writes ? known->written : in_pairs(known->held));
    far->sectors += __builtin_popcount(line.sectors);
    far->fresh_sectors += __builtin_popcount(fresh);
    far->reused_sectors[distance] += __builtin_popcount(line.sectors & ~fresh);
    far->cold_bytes += TS_SECTOR * __builtin_popcount(moved);
    far->fresh_bytes += TS_SECTOR * __builtin_popcount(first);
    far->reused_bytes[distance] += TS_SECTOR * __builtin_popcount(moved & ~first);
    if (first)
        self->trace.touches[self->trace.touch_count++] =
            (ts_first_touch){line.line, request->site, (uint8_t)first, writes};
    known->held |= line.sectors;
    known->written |= writes ? moved : 0;
    if (fresh && !writes) {
        known->fetched_at = request->clock + IN_FLIGHT_INSTRUCTIONS;
        known->fetcher = (uint8_t)request->warp;
    }
    return fresh || (known->fetcher != request->warp && request->clock < known->fetched_at)
               ? TS_DISTANCES
               : distance;
}

static tilesim_status walk_trace(ts_watch *watch, tilesim_error **error) {
    ts_watch_log *log = watch->log;
    walk self = {.watch = watch, .trace = {.cta = watch->cta->index, .is_cut = watch->is_cut}};
    TS_NEED(!watch->has_failed);
    TS_TRY(ts_line_map_open(&watch->arena, &self.map, watch->line_count, error));
    TS_NEW(&watch->arena, self.tree, watch->line_count + 1);
    TS_NEW(&log->arena, self.trace.touches, watch->line_count);
    if (watch->request_count)
        qsort(watch->requests, (size_t)watch->request_count, sizeof *watch->requests, by_clock);
    for (int i = 0; i < watch->request_count; i++) {
        const ts_traced_request *request = &watch->requests[i];
        ts_site *site = &log->sites[request->site]->site;
        int farthest = 0;
        for (int at = 0; at < request->line_count; at++) {
            int distance = touch(&self, request, watch->lines[request->first_line + at], site);
            farthest = TS_MAX(farthest, distance);
        }
        ++*(farthest == TS_DISTANCES ? &site->far.fresh_requests
                                     : &site->far.reused_requests[farthest]);
    }
    log->lines += watch->line_count;
    TS_PUSH(&log->arena, log->traces, log->trace_count, self.trace);
    return TILESIM_OK;
}

tilesim_status ts_watch_end(ts_watch *watch, tilesim_error **error) {
    tilesim_status status = walk_trace(watch, error);
    ts_arena_release(&watch->arena);
    return status;
}
