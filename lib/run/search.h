/* The space of a graph's `of` choices, and picking the fastest point in it. */
#ifndef TS_RUN_SEARCH_H
#define TS_RUN_SEARCH_H

#include "run/pass.h"

typedef struct {
    int param, count;
    const ts_code **values;
} ts_dimension_of_space;

typedef struct {
    ts_dimension_of_space *dimensions;
    int dimension_count;
    int64_t size;
} ts_choice_space;

/* The parameters that have choices and no given value; with `defaults_too`, also those that have a
 * default. */
tilesim_status ts_space_make(ts_arena *arena, const ts_request *request, bool defaults_too,
                             ts_choice_space *space, tilesim_error **error);
void ts_space_point(const ts_choice_space *space, int64_t index, const ts_code **params);

typedef struct {
    int64_t index;
    double least_us, likely_us;
} ts_candidate;

/* A time that no run of the request beats, and a guess at the real one. */
tilesim_status ts_bound_request(const ts_request *request, ts_candidate *candidate,
                                tilesim_error **error);
void ts_sort_candidates(ts_candidate *candidates, int64_t count);
/* For a space of which no candidate fits: fails with the reason that the user can act on. It
 * overwrites the request's chosen parameters. */
tilesim_status ts_refuse_all(const ts_request *request, const ts_choice_space *space,
                             tilesim_error **error);
/* Whether a failure rules out only this choice. */
static inline bool ts_is_infeasible(tilesim_status status) {
    return status == TILESIM_DOES_NOT_FIT;
}

/* Gives the parameters that have no value those of the fastest candidate that it screens. */
ts_chooser ts_choose_fastest;

#endif
