/* Running numbered jobs on the cores that the process may use. */
#ifndef TS_STUDY_POOL_H
#define TS_STUDY_POOL_H

#include "options/options.h"

/* No job starts this far beyond the first that is not yet delivered, so results fit a ring. */
enum { TS_JOB_WINDOW = 1024 };

typedef struct {
    int64_t count;
    /* On any thread. A failure stops all the jobs; that of the lowest number is reported. */
    tilesim_status (*run)(void *context, int64_t index, tilesim_error **error);
    /* If not NULL: after `run`, in order, and one at a time. */
    tilesim_status (*deliver)(void *context, int64_t index, tilesim_error **error);
    void *context;
    /* For progress, where these jobs are part of more; `total` is 0 if they are all. */
    int64_t done_before, total;
} ts_jobs;

int ts_count_threads(const tilesim_options *options);
tilesim_status ts_run_jobs(const tilesim_options *options, const ts_jobs *jobs,
                           tilesim_error **error);

#endif
