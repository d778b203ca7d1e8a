/* What an observer can collect from a run: one SM's executions, and the critical path. */
#ifndef TS_ANALYSIS_TIMELINE_H
#define TS_ANALYSIS_TIMELINE_H

#include "run/run.h"

typedef struct {
    ts_execution *executions; /* in order of their start; `cause` is a position from 1, or 0 */
    int count;
    bool cut; /* later ones were left out */
} ts_timeline;

/* Of the batch that `first` begins. An execution's `grid` counts launches from there. */
tilesim_status ts_record_timeline(ts_arena *arena, const tilesim_result *result,
                                  const ts_launch *first, int sm, int most, ts_timeline *timeline,
                                  tilesim_error **error);

/* The same, but of each launch on the SM where it first ran, since launches that overlap need not
 * share one. The first few launches get equal parts of `most`, and `cause` is 0 where it is
 * not among them. */
tilesim_status ts_record_launches(ts_arena *arena, const tilesim_result *result,
                                  const ts_launch *first, int most, ts_timeline *timeline,
                                  tilesim_error **error);

/* The member that ran it, such as "CTA 1 math[0]", after its launch's name if the batch has
 * several. */
ts_phrase ts_track_name(const ts_launch *first, const ts_execution *execution);

/* The chain of executions that ends last in one launch of a batch, each link the one that let the
 * next start. Gives, for each launch, the share of its length that each node takes; the entry after
 * the last node's is for launching CTAs. */
tilesim_status ts_critical_paths(ts_arena *arena, const tilesim_result *result,
                                 const ts_launch *first, double ***shares, tilesim_error **error);

#endif
