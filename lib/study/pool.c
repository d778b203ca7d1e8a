#include "study/pool.h"

#include <hwloc.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct {
    const tilesim_options *options;
    const ts_jobs *jobs;
    pthread_mutex_t lock;
    pthread_cond_t advanced;
    int64_t next, delivered, failed_at;
    bool finished[TS_JOB_WINDOW];
    tilesim_status status;
    tilesim_error *error;
} pool;

static int usable_threads = 1;

/* The binding is how a container or a batch system says which CPUs are ours. */
static void count_threads(void) {
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return;
    hwloc_bitmap_t bound = hwloc_bitmap_alloc();
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (bound && hwloc_topology_load(topology) == 0 &&
        hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_PROCESS) == 0) {
        hwloc_bitmap_and(bound, bound, hwloc_topology_get_allowed_cpuset(topology));
        usable_threads = TS_MAX(hwloc_bitmap_weight(bound), 1);
    }
    hwloc_bitmap_free(bound);
    hwloc_topology_destroy(topology);
}

static void note_failure(pool *self, int64_t index, tilesim_status status, tilesim_error *error) {
    if (index >= self->failed_at) {
        tilesim_error_destroy(error);
        return;
    }
    tilesim_error_destroy(self->error);
    self->failed_at = index;
    self->status = status;
    self->error = error;
}

static void deliver_ready(pool *self) {
    const ts_jobs *jobs = self->jobs;
    while (self->delivered < self->failed_at && self->finished[self->delivered % TS_JOB_WINDOW]) {
        tilesim_error *error = NULL;
        tilesim_status status =
            jobs->deliver ? jobs->deliver(jobs->context, self->delivered, &error) : TILESIM_OK;
        if (status != TILESIM_OK) {
            note_failure(self, self->delivered, status, error);
            return;
        }
        self->finished[self->delivered++ % TS_JOB_WINDOW] = false;
        if (self->options->progress)
            self->options->progress(self->options->progress_context,
                                    jobs->done_before + self->delivered,
                                    jobs->total ? jobs->total : jobs->count);
    }
}

static tilesim_status run_job(const pool *self, int64_t index, tilesim_error **error) {
    return ts_is_cancelled(self->options->cancel)
               ? TS_CANCELLED()
               : self->jobs->run(self->jobs->context, index, error);
}

static void *work(void *argument) {
    pool *self = argument;
    pthread_mutex_lock(&self->lock);
    while (self->next < self->failed_at) {
        if (self->next >= self->delivered + TS_JOB_WINDOW) {
            pthread_cond_wait(&self->advanced, &self->lock);
            continue;
        }
        int64_t index = self->next++;
        pthread_mutex_unlock(&self->lock);
        tilesim_error *error = NULL;
        tilesim_status status = run_job(self, index, &error);
        pthread_mutex_lock(&self->lock);
        if (status == TILESIM_OK)
            self->finished[index % TS_JOB_WINDOW] = true;
        else
            note_failure(self, index, status, error);
        deliver_ready(self);
        pthread_cond_broadcast(&self->advanced);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

int ts_count_threads(const tilesim_options *options) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (options->numbers[TS_OPTION_JOBS])
        return (int)options->numbers[TS_OPTION_JOBS];
    pthread_once(&once, count_threads);
    return usable_threads;
}

tilesim_status ts_run_jobs(const tilesim_options *options, const ts_jobs *jobs,
                           tilesim_error **error) {
    int wanted = jobs->count > 1 ? (int)TS_MIN(ts_count_threads(options), jobs->count) : 1;
    pool self = {.options = options,
                 .jobs = jobs,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .advanced = PTHREAD_COND_INITIALIZER,
                 .failed_at = jobs->count};
    /* With fewer threads than asked for, the work is only slower. */
    pthread_t *threads = calloc((size_t)wanted, sizeof *threads);
    int started = 0;
    while (threads && started + 1 < wanted &&
           pthread_create(&threads[started], NULL, work, &self) == 0)
        started++;
    work(&self);
    while (started)
        pthread_join(threads[--started], NULL);
    free(threads);
    if (self.status != TILESIM_OK)
        ts_error_pass(error, self.error);
    return self.status;
}
