/* Threads that run a list of CTAs, and add up what those did. */
#ifndef TS_PROFILE_CREW_H
#define TS_PROFILE_CREW_H

#include "profile/watch.h"
#include <pthread.h>

/* A CTA counts for itself, or was drawn to stand for others. */
typedef enum { TS_CERTAIN, TS_DRAWN, TS_STRATA } ts_stratum;
enum { TS_LENGTHS = 48 }; /* a CTA's critical path, by its logarithm */

typedef struct {
    int64_t ctas;
    ts_block_tally *blocks; /* NULL while it has no CTA */
} ts_cta_sum;

typedef struct {
    ts_stratum stratum;
    const int64_t *list; /* in order; if NULL, the CTAs are `first` and those after it */
    int64_t first, count;
    const int64_t *watched; /* in order; if NULL, all are or none is */
    int watched_count;
    bool watches_all;
    int most_lines; /* to trace in one CTA */
} ts_round;

typedef struct {
    double ctas, instructions, squares;
} ts_moments;

typedef struct {
    struct ts_crew *crew;
    ts_watch_log *log;
    ts_allocation_use *uses;
    ts_cta_sum sums[TS_STRATA][TS_LENGTHS];
    double *watched_warps;
    ts_moments moments[TS_STRATA];
    struct ts_seat *seats; /* for the CTAs that it has begun */
    ts_cta_fault fault;
    pthread_t thread;
} ts_worker;

typedef struct ts_crew {
    ts_grid_run *run;
    ts_worker *workers;
    int worker_count;
    int64_t resident_ctas;
    double *weights; /* per block: what it costs the interpreter, in which budgets are kept */
    ts_round round;
    atomic_llong next, running;
} ts_crew;

tilesim_status ts_crew_open(ts_arena *arena, ts_crew *crew, ts_findings *findings,
                            tilesim_error **error);
/* Returns how many CTAs it ran, which is more than asked if they waited for later ones. */
int64_t ts_crew_run(ts_crew *crew, ts_round round);
ts_moments ts_crew_moments(const ts_crew *crew, ts_stratum stratum);
void ts_crew_close(ts_crew *crew);

/* classes.c: the crew's sums, with each drawn CTA counted `weight` times. */
tilesim_status ts_find_classes(const ts_crew *crew, double weight, ts_profile *profile,
                               tilesim_error **error);

int ts_compare_ctas(const void *left, const void *right);

static inline bool ts_is_worse(ts_cta_fault a, ts_cta_fault b) {
    return a.kind > b.kind || (a.kind == b.kind && a.cta < b.cta);
}

#endif
