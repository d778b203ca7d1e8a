/* What CTAs find in the caches because of each other.
 *
 * A sector that is new to a CTA has either been touched by an earlier CTA, or must come from DRAM.
 * If every CTA was traced, going through them in order tells which. Otherwise each group tells what
 * a CTA shares with its neighbours, and the rest is held to the range that the launch touched of
 * each allocation. What is asked for beyond that range is reuse too. Its distance follows from how
 * far one CTA's accesses spread, and how far they stray from a straight line through the grid. */
#include "profile/lines.h"
#include "profile/watch.h"
#include <limits.h>
#include <stdlib.h>

enum {
    GAPS = 64 /* between two CTAs, by their logarithm */,
    SPREAD_POINTS = 4,
    SECTORS = TS_LINE / TS_SECTOR
};
/* Evenly spread values have a range of this many standard deviations. */
#define RANGE_PER_DEVIATION 3.5

typedef struct {
    double alone, shared[GAPS]; /* in bytes as traced, and then as shares */
    double seen_bytes;
    bool is_seen_alone;
} sharing;

/* An allocation's reads, or its writes. */
typedef struct {
    double fresh_bytes, alone_bytes, useful_bytes, range_bytes, compulsory_bytes, seen_bytes;
    bool is_seen_alone;
    ts_site **sites;
    int site_count;
    /* Sums over the traced CTAs, of their number x and the middle y of what they touch. */
    double count, spans, x, y, xx, xy, yy;
    uint64_t lowest, highest; /* lines, of the CTA at hand */
} stream;

typedef struct {
    ts_profile *profile;
    ts_arena arena;
    ts_cta_trace *traces;
    int trace_count, site_count, stream_count;
    sharing *sharings;
    stream *streams, **used;
    int used_count;
    double ctas, resident_ctas;
    bool has_all;
} finder;

static bool is_write(const ts_site *site) {
    return ts_is_store(site->instruction) || ts_is_atomic(site->instruction);
}

static stream *stream_of(const finder *self, const ts_site *site) {
    return &self->streams[2 * (site->allocation - TS_IN_SEVERAL) + is_write(site)];
}

static int by_cta(const void *left, const void *right) {
    int64_t a = ((const ts_cta_trace *)left)->cta, b = ((const ts_cta_trace *)right)->cta;
    return (a > b) - (a < b);
}

static unsigned sectors_of(const ts_first_touch *touch) {
    return (unsigned)touch->sectors << (touch->writes ? SECTORS : 0);
}

/* Each line's `fetched_at` has a byte for each neighbour, of the sectors that it read and wrote.
 * One that a neighbour has is new only at the start of that axis. */
static void count_against_neighbours(finder *self, const ts_line_map *map,
                                     const ts_cta_trace *trace, const int64_t *gaps) {
    const uint32_t *grid = self->profile->run->grid;
    for (const ts_first_touch *touch = trace->touches; touch < trace->touches + trace->touch_count;
         touch++) {
        uint64_t theirs = ts_line_at(map, touch->line)->fetched_at;
        sharing *own = &self->sharings[touch->site];
        TS_EACH_LANE(sector, sectors_of(touch)) {
            double alone = 1;
            for (int i = TS_GROUP_CTAS - 2; i >= 0; i--)
                if (theirs >> (CHAR_BIT * i + sector) & 1) {
                    own->shared[ilogb((double)gaps[i])] += alone - alone / grid[2 - i];
                    alone /= grid[2 - i];
                }
            own->alone += alone;
            own->is_seen_alone |= alone == 1;
        }
    }
}

/* Goes through all the traces in order. That also tells the least that each stream touches. */
static void replay(finder *self, const ts_line_map *map, const ts_cta_trace *trace, bool counts) {
    for (const ts_first_touch *touch = trace->touches; touch < trace->touches + trace->touch_count;
         touch++) {
        ts_known_line *known = ts_line_at(map, touch->line);
        unsigned before = touch->sectors & (touch->writes ? known->written : known->held);
        sharing *own = &self->sharings[touch->site];
        own->seen_bytes += TS_SECTOR * __builtin_popcount(touch->sectors & ~before);
        if (counts) {
            own->alone += __builtin_popcount(touch->sectors & ~before);
            own->shared[TS_MIN(ilogb((double)TS_MAX(trace->cta - known->toucher, 1)), GAPS - 1)] +=
                __builtin_popcount(before);
            own->is_seen_alone = true;
        }
        known->held |= touch->sectors;
        known->written |= touch->writes ? touch->sectors : 0;
        known->toucher = trace->cta;
    }
}

static tilesim_status replay_group(finder *self, ts_arena *scratch, const ts_cta_group *group,
                                   tilesim_error **error) {
    const uint32_t *grid = self->profile->run->grid;
    const int64_t gaps[TS_GROUP_CTAS] = {(int64_t)grid[0] * grid[1], grid[0], 1, 0};
    const ts_cta_trace *traces[TS_GROUP_CTAS];
    int64_t lines = 0;
    ts_line_map map;
    for (int i = 0; i < TS_GROUP_CTAS; i++) {
        traces[i] = bsearch(&(ts_cta_trace){.cta = group->ctas[i]}, self->traces,
                            (size_t)self->trace_count, sizeof **traces, by_cta);
        lines += traces[i] ? traces[i]->touch_count : 0;
    }
    TS_TRY(ts_line_map_open(scratch, &map, lines, error));
    for (int i = 0; i < TS_GROUP_CTAS - 1; i++)
        for (int at = 0; traces[i] && at < traces[i]->touch_count; at++)
            ts_line_at(&map, traces[i]->touches[at].line)->fetched_at |=
                (uint64_t)sectors_of(&traces[i]->touches[at]) << CHAR_BIT * i;
    if (traces[TS_GROUP_CTAS - 1])
        count_against_neighbours(self, &map, traces[TS_GROUP_CTAS - 1], gaps);
    return TILESIM_OK;
}

static tilesim_status replay_all(finder *self, tilesim_error **error) {
    const ts_findings *findings = self->profile->findings;
    int64_t lines = 0;
    ts_line_map map;
    bool by_groups = !self->has_all && findings->group_count;
    for (int i = 0; by_groups && i < findings->group_count; i++) {
        ts_arena scratch = {0};
        tilesim_status status = replay_group(self, &scratch, &findings->groups[i], error);
        ts_arena_release(&scratch);
        TS_TRY(status);
    }
    for (int i = 0; i < self->trace_count; i++)
        lines += self->traces[i].touch_count;
    TS_TRY(ts_line_map_open(&self->arena, &map, lines, error));
    for (int i = 0; i < self->trace_count; i++)
        replay(self, &map, &self->traces[i], !by_groups);
    return TILESIM_OK;
}

static void measure_spread(finder *self, const ts_cta_trace *trace) {
    for (const ts_first_touch *touch = trace->touches; touch < trace->touches + trace->touch_count;
         touch++) {
        const ts_site *site = self->profile->sites[touch->site];
        stream *own = site ? stream_of(self, site) : self->streams;
        own->lowest = own->highest ? TS_MIN(own->lowest, touch->line) : touch->line;
        own->highest = TS_MAX(own->highest, touch->line);
    }
    for (int i = 0; i < self->used_count; i++) {
        stream *own = self->used[i];
        int allocation = (int)(own - self->streams) / 2 + TS_IN_SEVERAL;
        if (!own->highest || allocation < 0)
            continue;
        double span = (double)(own->highest - own->lowest) * TS_LINE, x = (double)trace->cta,
               y = (double)(int64_t)(own->lowest * TS_LINE -
                                     self->profile->uses[allocation].lowest) +
                   span / 2;
        own->count++;
        own->spans += span;
        own->x += x;
        own->y += y;
        own->xx += x * x;
        own->xy += x * y;
        own->yy += y * y;
        own->highest = 0;
    }
}

/* Where neighbours share most, a sample finds too little of what they do not share to count it. The
 * range then says more, unless they share all, or the range is far larger and has gaps. */
static void find_compulsory(const finder *self, stream *all) {
    int allocation = all->sites[0]->allocation;
    all->range_bytes = allocation >= 0 ? ts_range_bytes(self->profile, all->sites, all->site_count)
                                       : all->fresh_bytes * (allocation == TS_IN_LOCAL_MEMORY
                                                                 ? self->resident_ctas / self->ctas
                                                                 : 1);
    bool is_rare = !self->has_all && 2 * all->alone_bytes < all->fresh_bytes && allocation >= 0,
         fills_range = (all->is_seen_alone && 3 * all->alone_bytes > all->range_bytes) ||
                       all->seen_bytes > 1.05 * all->alone_bytes;
    all->compulsory_bytes = fmin(
        all->range_bytes, is_rare && fills_range
                              ? all->fresh_bytes
                              : fmin(fmax(all->alone_bytes, all->seen_bytes), all->fresh_bytes));
}

static tilesim_status sum_streams(finder *self, tilesim_error **error) {
    for (int i = 0; i < self->site_count; i++) {
        const ts_site *site = self->profile->sites[i];
        sharing *own = &self->sharings[i];
        double sum = own->alone;
        if (!site || !site->far.requests)
            continue;
        for (int gap = 0; gap < GAPS; gap++)
            sum += own->shared[gap];
        for (int gap = 0; gap < GAPS && sum; gap++)
            own->shared[gap] /= sum;
        own->alone = sum ? own->alone / sum : 1;
        stream *all = stream_of(self, site);
        if (!all->useful_bytes)
            TS_PUSH(&self->arena, self->used, self->used_count, all);
        all->useful_bytes += site->far.bytes;
        all->fresh_bytes += site->far.fresh_bytes;
        all->alone_bytes += site->far.fresh_bytes * own->alone;
        all->seen_bytes += own->seen_bytes;
        all->is_seen_alone |= own->is_seen_alone;
        TS_PUSH(&self->arena, all->sites, all->site_count, self->profile->sites[i]);
    }
    for (int i = 0; i < self->used_count; i++)
        find_compulsory(self, self->used[i]);
    return TILESIM_OK;
}

/* The bytes that so many CTAs in a row touch. */
static double window_bytes(const finder *self, double ctas) {
    double bytes = 0;
    for (int i = 0; i < self->used_count; i++) {
        const stream *own = self->used[i];
        bytes += fmin(fmax(own->alone_bytes, own->compulsory_bytes) / self->ctas * ctas,
                      own->compulsory_bytes);
    }
    return bytes;
}

static void add_distant_reuse(const finder *self, const stream *own, ts_traffic_of_site *far,
                              double bytes) {
    double count = fmax(own->count, 1), span = own->spans / count,
           xx = own->xx - own->x * own->x / count, xy = own->xy - own->x * own->y / count,
           yy = own->yy - own->y * own->y / count,
           stray = RANGE_PER_DEVIATION * sqrt(fmax(yy - (xx > 0 ? xy * xy / xx : 0), 0) / count),
           reach = fmax(span, stray);
    bool moves_on = own->count && reach < own->range_bytes / 2;
    double window =
        window_bytes(self, self->ctas * (moves_on ? reach / own->compulsory_bytes
                                                  : own->compulsory_bytes / own->alone_bytes));
    /* A CTA that reaches everywhere finds data at every age. */
    for (int i = 0; i < SPREAD_POINTS; i++)
        far->reused_bytes[ts_distance_class(
            window * (span > own->range_bytes / 2 ? (i + 0.5) / SPREAD_POINTS : 1))] +=
            bytes / SPREAD_POINTS;
}

/* All resident CTAs fill L2 between two uses by one of them. */
static void widen_distances(const finder *self, ts_traffic_of_site *far) {
    double own[TS_DISTANCES], fresh_bytes = 0;
    for (int i = 0; i < self->used_count; i++)
        fresh_bytes += self->used[i]->fresh_bytes;
    memcpy(own, far->reused_bytes, sizeof own);
    memset(far->reused_bytes, 0, sizeof own);
    for (int i = 0; i < TS_DISTANCES; i++)
        if (own[i])
            far->reused_bytes[ts_distance_class(
                window_bytes(self, self->resident_ctas * ts_class_bytes(i) * self->ctas /
                                       fmax(fresh_bytes, 1)))] += own[i];
}

/* An SM whose CTAs ask for more than there is has seen some of it before. */
static void add_reuse_on_sm(const finder *self, const stream *all, ts_traffic_of_site *far) {
    double sms = fmin(self->profile->run->sms, self->ctas), ctas_per_sm = self->resident_ctas / sms,
           share = fmin(1 - all->compulsory_bytes * sms / fmax(all->fresh_bytes, 1),
                        1 - sms / self->ctas);
    if (share <= 0)
        return;
    int distance = ts_distance_class(all->compulsory_bytes / ctas_per_sm);
    far->reused_sectors[distance] += share * far->fresh_sectors;
    far->reused_requests[distance] +=
        fmin(share, 1 - self->resident_ctas / self->ctas) * far->fresh_requests;
}

static void settle(const finder *self, ts_site *site, const sharing *own) {
    ts_traffic_of_site *far = &site->far;
    const stream *all = stream_of(self, site);
    double excess = fmax(1 - all->compulsory_bytes / fmax(all->alone_bytes, 1), 0) * own->alone *
                    far->fresh_bytes,
           kept = fmin((all->fresh_bytes - all->compulsory_bytes) /
                           fmax(all->fresh_bytes - all->alone_bytes, 1),
                       1),
           first_wave = self->resident_ctas / self->ctas;
    widen_distances(self, far);
    for (int gap = 0; gap < GAPS; gap++) {
        double bytes = kept * own->shared[gap] * far->fresh_bytes;
        if (!bytes)
            continue;
        far->reused_bytes[ts_distance_class(window_bytes(self, exp2(gap)))] += bytes;
        far->together_bytes +=
            bytes * (exp2(gap) < self->profile->run->sms &&
                             all->fresh_bytes < all->compulsory_bytes * self->resident_ctas
                         ? 1
                         : first_wave);
    }
    if (excess > 0)
        add_distant_reuse(self, all, far, excess);
    far->together_bytes += excess * first_wave;
    far->target_bytes = all->compulsory_bytes;
    /* A line that is hot in a few CTAs is so in the grid only if they share it. */
    if (site->hottest_share && (self->has_all || all->fresh_bytes > 2 * all->compulsory_bytes))
        far->target_bytes = fmin(far->target_bytes, TS_LINE / site->hottest_share);
    if (!is_write(site))
        add_reuse_on_sm(self, all, far);
    else if (ts_is_store(site->instruction))
        far->fills = all->useful_bytes < 0.75 * all->compulsory_bytes && !all[-1].useful_bytes;
}

static tilesim_status find(finder *self, tilesim_error **error) {
    const ts_findings *findings = self->profile->findings;
    TS_NEW(&self->arena, self->sharings, self->site_count);
    TS_NEW(&self->arena, self->streams, self->stream_count);
    for (int i = 0; i < findings->log_count; i++)
        for (int at = 0; at < findings->logs[i].trace_count; at++) {
            TS_PUSH(&self->arena, self->traces, self->trace_count, findings->logs[i].traces[at]);
            self->has_all &= !findings->logs[i].traces[at].is_cut;
        }
    if (!self->trace_count)
        return TILESIM_OK;
    self->has_all &= self->trace_count == self->ctas;
    qsort(self->traces, (size_t)self->trace_count, sizeof *self->traces, by_cta);
    TS_TRY(replay_all(self, error));
    TS_TRY(sum_streams(self, error));
    for (int i = 0; i < self->trace_count; i++)
        measure_spread(self, &self->traces[i]);
    for (int i = 0; i < self->site_count; i++)
        if (self->profile->sites[i] && self->profile->sites[i]->far.requests)
            settle(self, self->profile->sites[i], &self->sharings[i]);
    return TILESIM_OK;
}

tilesim_status ts_find_sharing(ts_profile *profile, int ctas_per_sm, tilesim_error **error) {
    const ts_grid_run *run = profile->run;
    finder self = {.profile = profile,
                   .site_count = run->kernel->module->site_count,
                   .stream_count = 2 * (run->memory->count - TS_IN_SEVERAL),
                   .ctas = (double)ts_grid_ctas(run),
                   .has_all = true};
    self.resident_ctas = fmin(self.ctas, (double)run->sms * ctas_per_sm);
    tilesim_status status = find(&self, error);
    ts_arena_release(&self.arena);
    return status;
}
