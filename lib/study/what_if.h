/* A run repeated with one thing changed. */
#ifndef TS_STUDY_WHAT_IF_H
#define TS_STUDY_WHAT_IF_H

#include "run/run.h"

/* Runs it again with each unit that it uses doubled, each other main resource doubled, each latency
 * halved and each neighbouring choice. Those that can run come back sorted by gain. `options` give
 * the threads, and the way to cancel. */
tilesim_status ts_run_what_ifs(ts_arena *arena, const tilesim_result *result,
                               const tilesim_options *options, ts_what_if **what_ifs, int *count,
                               tilesim_error **error);

#endif
