/* Fast-forward by sampling. The engine runs a shorter kernel, with stretches of CTAs and of loop
 * iterations left out, and each one in a window stands for several. The machine stays as full as in
 * the real run, so contention is kept; skipped time and work are the windows', scaled up. */
#ifndef TS_ENGINE_SAMPLING_H
#define TS_ENGINE_SAMPLING_H

#include "engine/engine.h"

enum { TS_MAX_WINDOWS = 4 };

/* Of the positions simulated, those from `first` up to `end` stand for `weight` each, and `skip`
 * real ones are left out after them. */
typedef struct {
    int64_t first, end, skip;
    double weight;
} ts_sample_window;

typedef struct {
    int64_t least_kept, period;
    int64_t skip; /* where the trip count hardly varies, so that all CTAs skip alike */
    int64_t uniform_trips;
    double kept_share; /* otherwise; 0 if the loop runs in full */
    bool innermost;
} ts_loop_sampling;

/* An item is a cluster of the grid, or an iteration of a `take` loop. */
typedef struct {
    bool active, ragged_loops;
    double visits;    /* about how many it simulates */
    int pacing_group; /* whose progress says which window a cluster is in */
    bool items_are_taken;
    ts_sample_window item_windows[TS_MAX_WINDOWS];
    int window_count;
    ts_loop_sampling *loops;
} ts_sampling;

tilesim_status ts_sampling_choose(ts_sampling *sampling, const ts_kernel *kernel,
                                  const ts_node_work *work, double budget, tilesim_error **error);
ts_sample_window ts_sample_loop(const ts_loop_sampling *loop, int64_t trips);
/* The real item at a simulated position, and its weight. */
int64_t ts_sample_item(const ts_sampling *sampling, int64_t position, double *weight);

/* What the windows say of the part that was not simulated. */
typedef struct {
    ts_tally *tallies;
    double ticks, resident_ticks;
    double longest_cluster_ticks;
} ts_skipped;

/* Adds the skipped part to the outcome. Returns false if the windows were not like the rest. */
bool ts_extrapolate(const ts_machine *machine, const ts_kernel *kernel, const ts_cost *costs,
                    const ts_node_work *work, const ts_skipped *skipped, ts_outcome *outcome);

#endif
