#include "analysis/timeline.h"

#include <stdlib.h>

typedef struct {
    ts_observer observer;
    ts_timeline *timeline;
    int sm, most;
} recorder;

static int64_t record(ts_observer *observer, const ts_execution *execution) {
    recorder *self = (recorder *)observer;
    ts_timeline *timeline = self->timeline;
    if (!execution) {
        timeline->count = timeline->cut = 0;
        return 0;
    }
    timeline->cut |= execution->sm == self->sm && timeline->count == self->most;
    if (execution->sm != self->sm || timeline->cut)
        return 0;
    timeline->executions[timeline->count] = *execution;
    return ++timeline->count;
}

tilesim_status ts_record_timeline(ts_arena *arena, const tilesim_result *result,
                                  const ts_launch *launch, int sm, int most, ts_timeline *timeline,
                                  tilesim_error **error) {
    recorder self = {{record}, timeline, sm, most};
    *timeline = (ts_timeline){0};
    TS_NEW(arena, timeline->executions, most);
    return ts_observe_launch(result, launch, &self.observer, error);
}

enum { MOST_LINKS = 1 << 24 }; /* a longer run's path is that of its beginning */

typedef struct {
    ts_ticks started_at, done_at;
    int32_t cause, node;
} path_link;

typedef struct {
    ts_observer observer;
    path_link *links; /* link 0 is the kernel's start */
    int32_t count, capacity, last;
    bool failed;
} tracer;

static int64_t trace(ts_observer *observer, const ts_execution *execution) {
    tracer *self = (tracer *)observer;
    if (!execution)
        self->count = self->last = 0;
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
    if (execution->done_at >= self->links[self->last].done_at)
        self->last = self->count;
    return self->count;
}

tilesim_status ts_critical_path(ts_arena *arena, const tilesim_result *result,
                                const ts_launch *launch, double **shares, tilesim_error **error) {
    tracer self = {.observer = {trace}};
    int launching = launch->kernel->node_count;
    TS_NEW(arena, *shares, launching + 1);
    tilesim_status status = ts_observe_launch(result, launch, &self.observer, error);
    if (status == TILESIM_OK && self.failed)
        status = TS_NO_MEMORY();
    (*shares)[launching] = 1;
    ts_ticks end = self.last ? self.links[self.last].done_at : 0, until = end;
    for (int32_t at = self.last; status == TILESIM_OK && at && end; at = self.links[at].cause) {
        const path_link *link = &self.links[at];
        /* Beyond the link's end lies a barrier's wake-up, or else a CTA's launch. */
        ts_ticks wake_up = ts_to_ticks(result->machine.ticks[TS_KEY_SM_SIGNAL_LATENCY] +
                                       result->machine.ticks[TS_KEY_NOC_LATENCY]);
        double share =
            (double)((until - link->done_at > wake_up ? link->done_at : until) - link->started_at) /
            (double)end;
        (*shares)[link->node] += share;
        (*shares)[launching] -= share;
        until = link->started_at;
    }
    free(self.links);
    return status;
}

ts_phrase ts_track_name(const ts_kernel *kernel, const ts_execution *execution) {
    const ts_group *group = &kernel->groups[kernel->nodes[execution->node].group];
    int places = kernel->occupancy.resident_clusters / kernel->occupancy.ctas_per_sm;
    ts_phrase name = group->members > 1 ? ts_phrase_of("%.100s[%d]", group->name, execution->member)
                                        : ts_phrase_of("%.100s", group->name);
    bool shares_sm =
        kernel->occupancy.ctas_per_sm > 1 && kernel->ctas / kernel->cluster_ctas > places;
    return shares_sm ? ts_phrase_of("CTA %d %s", execution->slot / places, name.text) : name;
}
