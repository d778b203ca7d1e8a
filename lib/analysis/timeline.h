/* What an observer can collect from a run: one SM's executions, and the critical path. */
#ifndef TS_ANALYSIS_TIMELINE_H
#define TS_ANALYSIS_TIMELINE_H

#include "engine/run.h"

typedef struct {
    ts_execution *executions; /* in order of their start; `cause` is a position from 1, or 0 */
    int count;
    bool cut; /* later ones were left out */
} ts_timeline;

tilesim_status ts_record_timeline(ts_arena *arena, const tilesim_result *result,
                                  const ts_launch *launch, int sm, int most, ts_timeline *timeline,
                                  tilesim_error **error);

/* The member that ran it, such as "CTA 1 math[0]". */
ts_phrase ts_track_name(const ts_kernel *kernel, const ts_execution *execution);

/* The chain of executions that ends last, each link the one that let the next start. Gives the
 * share of its length that each node takes; the entry after the last node's is for launching CTAs.
 */
tilesim_status ts_critical_path(ts_arena *arena, const tilesim_result *result,
                                const ts_launch *launch, double **shares, tilesim_error **error);

#endif
