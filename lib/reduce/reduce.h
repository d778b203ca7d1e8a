/* Timing one grid from a sample of it. */
#ifndef TS_REDUCE_REDUCE_H
#define TS_REDUCE_REDUCE_H

#include "exec/simulate.h"
#include "reduce/effort.h"

/* The usual sample, and the smallest. */
extern const ts_effort ts_usual_effort, ts_quick_effort;

/* As ts_simulate, but a batch of one grid that is long enough is sampled. With no `effort`, or with
 * several grids, it runs in full, if that is within the limit. */
tilesim_status ts_simulate_sample(ts_arena *arena, const ts_batch *batch, const ts_effort *effort,
                                  ts_batch_outcome *outcome, tilesim_error **error);
/* Gives a sampled outcome its exact executions, FLOPs and bytes, in tallies of its own. */
tilesim_status ts_recount(ts_arena *arena, const ts_machine *machine, const ts_kernel *kernel,
                          ts_outcome *outcome, tilesim_error **error);

#endif
