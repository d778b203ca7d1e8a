#include "analysis/timeline.h"

#include <stdlib.h>

typedef struct {
    ts_observer observer;
    ts_timeline *timeline;
    int most;
} recorder;

static int64_t record(ts_observer *observer, const ts_execution *execution) {
    recorder *self = (recorder *)observer;
    ts_timeline *timeline = self->timeline;
    if (!execution) {
        timeline->count = timeline->cut = 0;
        return 0;
    }
    timeline->cut |= execution->sm == observer->sm && timeline->count == self->most;
    if (execution->sm != observer->sm || timeline->cut)
        return 0;
    timeline->executions[timeline->count] = *execution;
    return ++timeline->count;
}

tilesim_status ts_record_timeline(ts_arena *arena, const tilesim_result *result,
                                  const ts_launch *first, int sm, int most, ts_timeline *timeline,
                                  tilesim_error **error) {
    recorder self = {{record, sm}, timeline, most};
    *timeline = (ts_timeline){0};
    TS_NEW(arena, timeline->executions, most);
    return ts_observe_batch(result, first, &self.observer, error);
}

enum { MOST_RECORDED_LAUNCHES = 16 };

typedef struct {
    ts_observer observer;
    ts_timeline *timeline;
    int most_each;
    int sms[MOST_RECORDED_LAUNCHES], counts[MOST_RECORDED_LAUNCHES];
} launch_recorder;

static int64_t record_launch(ts_observer *observer, const ts_execution *execution) {
    launch_recorder *self = (launch_recorder *)observer;
    ts_timeline *timeline = self->timeline;
    if (!execution) {
        *self = (launch_recorder){*observer, timeline, self->most_each, {0}, {0}};
        timeline->count = timeline->cut = 0;
        return 0;
    }
    int grid = execution->grid;
    if (grid >= MOST_RECORDED_LAUNCHES) {
        timeline->cut = true;
        return 0;
    }
    if (!self->counts[grid])
        self->sms[grid] = execution->sm;
    if (execution->sm != self->sms[grid])
        return 0;
    if (self->counts[grid] == self->most_each) {
        timeline->cut = true;
        return 0;
    }
    self->counts[grid]++;
    timeline->executions[timeline->count] = *execution;
    return ++timeline->count;
}

tilesim_status ts_record_launches(ts_arena *arena, const tilesim_result *result,
                                  const ts_launch *first, int most, ts_timeline *timeline,
                                  tilesim_error **error) {
    launch_recorder self = {.observer = {record_launch, -1},
                            .timeline = timeline,
                            .most_each = most / TS_MIN(first->batch_count, MOST_RECORDED_LAUNCHES)};
    *timeline = (ts_timeline){0};
    TS_NEW(arena, timeline->executions, most);
    return ts_observe_batch(result, first, &self.observer, error);
}

enum { MOST_LINKS = 1 << 24 }; /* a longer run's path is that of its beginning */

typedef struct {
    ts_ticks started_at, done_at;
    int32_t cause, node;
} path_link;

typedef struct {
    ts_observer observer;
    path_link *links; /* link 0 is the kernel's start */
    int32_t count, capacity;
    int32_t *lasts; /* per grid: the link that ends last */
    int grids;
    bool failed;
} tracer;

static int64_t trace(ts_observer *observer, const ts_execution *execution) {
    tracer *self = (tracer *)observer;
    for (int i = 0; !execution && i < self->grids; i++)
        self->count = self->lasts[i] = 0;
    if (!execution || self->failed || self->count == MOST_LINKS)
        return 0;
    if (self->count + 1 >= self->capacity) {
        int32_t capacity = 2 * self->capacity + 1024;
        path_link *links = realloc(self->links, (size_t)capacity * sizeof *links);
        self->failed = !links;
        if (!links)
            return 0;
        links[0] = (path_link){0};
        self->links = links;
        self->capacity = capacity;
    }
    self->links[++self->count] = (path_link){execution->started_at, execution->done_at,
                                             (int32_t)execution->cause, execution->node};
    if (execution->done_at >= self->links[self->lasts[execution->grid]].done_at)
        self->lasts[execution->grid] = self->count;
    return self->count;
}

static void follow_path(const tracer *self, const ts_machine *machine, const ts_launch *launch,
                        int32_t last, double *shares) {
    int launching = launch->kernel->node_count;
    shares[launching] = 1;
    ts_ticks until = last ? self->links[last].done_at : 0;
    double length = (double)until - launch->outcome.start_ticks;
    /* Beyond a link's end lies a barrier's wake-up, or else a CTA's launch. */
    ts_ticks wake_up =
        ts_to_ticks(machine->ticks[TS_KEY_SM_SIGNAL_LATENCY] + machine->ticks[TS_KEY_NOC_LATENCY]);
    for (int32_t at = last; at && length > 0; at = self->links[at].cause) {
        const path_link *link = &self->links[at];
        double share =
            (double)((until - link->done_at > wake_up ? link->done_at : until) - link->started_at) /
            length;
        shares[link->node] += share;
        shares[launching] -= share;
        until = link->started_at;
    }
}

tilesim_status ts_critical_paths(ts_arena *arena, const tilesim_result *result,
                                 const ts_launch *first, double ***shares, tilesim_error **error) {
    tracer self = {.observer = {trace, -1}, .grids = first->batch_count};
    TS_NEW(arena, self.lasts, self.grids);
    TS_NEW(arena, *shares, self.grids);
    for (int i = 0; i < self.grids; i++)
        TS_NEW(arena, (*shares)[i], first[i].kernel->node_count + 1);
    tilesim_status status = ts_observe_batch(result, first, &self.observer, error);
    if (status == TILESIM_OK && self.failed)
        status = TS_NO_MEMORY();
    for (int i = 0; status == TILESIM_OK && i < self.grids; i++)
        follow_path(&self, &result->machine, &first[i], self.lasts[i], (*shares)[i]);
    free(self.links);
    return status;
}

ts_phrase ts_track_name(const ts_launch *first, const ts_execution *execution) {
    const ts_launch *launch = &first[execution->grid];
    const ts_kernel *kernel = launch->kernel;
    const ts_group *group = &kernel->groups[kernel->nodes[execution->node].group];
    ts_phrase name = group->members > 1 ? ts_phrase_of("%.60s[%d]", group->name, execution->member)
                                        : ts_phrase_of("%.60s", group->name);
    if (execution->turn || (kernel->occupancy.ctas_per_sm > 1 &&
                            kernel->ctas / kernel->cluster_ctas > ts_places_of(kernel)))
        name = ts_phrase_of("CTA %d %s", execution->turn, name.text);
    return first->batch_count > 1 ? ts_phrase_of("%.60s: %s", launch->name, name.text) : name;
}
