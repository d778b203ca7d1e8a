/* A script tells a grid which clusters and iterations to run, what each counts for, and what L2
 * makes of its accesses. The engine follows it exactly, and does not know where it comes from. */
#ifndef TS_EXEC_SCRIPT_H
#define TS_EXEC_SCRIPT_H

#include "base/error.h"

/* What becomes of one node's accesses. All but the last are shares of the bytes that it asks for.
 */
typedef struct {
    double in_l1, far, missed, written_back;
    double waiting;  /* for DRAM: the misses, and those that meet another SM's miss in flight */
    double crowding; /* the company's bytes against this SM's own, for each of its SMs */
} ts_rates;

/* One cluster, or one iteration of the script's loop. */
typedef struct {
    int64_t index;
    double weight;         /* how many in a row it counts for */
    double company;        /* places that run the like of it at the same time, its own included */
    const ts_rates *rates; /* per node */
} ts_stop;

/* What runs, one after another, in the room that one cluster takes. */
typedef struct {
    int place, turn;
    int peer; /* the first place with the same work. What their weights stand for is averaged. */
    int64_t cluster; /* that runs the stops, if they are iterations */
    const ts_stop *stops;
    int stop_count;
} ts_itinerary;

/* How a loop is shortened. It keeps `least_trips` or `kept_share` of its trips, whichever is more.
 */
typedef struct {
    int64_t least_trips; /* 0 if it runs in full */
    double kept_share;
    int64_t period; /* it loses a multiple of this */
} ts_cut;

typedef struct {
    int loop; /* whose iterations the stops are; 0 if they are clusters */
    ts_itinerary *itineraries;
    int itinerary_count;
    bool stays_spread;       /* a company that has spread out in a queue does not close up again */
    double write_back_bytes; /* that a slot's loads push out of L2 at once; 0 for bit by bit */
    ts_cut *cuts;            /* per loop */
} ts_script;

/* Of the steps that a loop takes, those from `first` up to `end` count for `weight` each, and
 * `skip` iterations are left out after them. */
typedef struct {
    int64_t first, end, skip;
    double weight;
} ts_stretch;

static inline ts_stretch ts_stretch_of(const ts_cut *cut, int64_t trips) {
    int64_t kept = cut ? TS_MAX(cut->least_trips, (int64_t)((double)trips * cut->kept_share)) : 0;
    int64_t skip =
        cut && cut->least_trips && trips > kept ? (trips - kept) / cut->period * cut->period : 0;
    if (!skip)
        return (ts_stretch){INT64_MAX, INT64_MAX, 0, 1};
    kept = trips - skip;
    int64_t first = kept / 4 + kept / 16,
            length = kept / 2 < cut->period ? kept / 2 : kept / 2 / cut->period * cut->period;
    return (ts_stretch){first, first + length, skip, 1 + (double)skip / (double)length};
}

#endif
