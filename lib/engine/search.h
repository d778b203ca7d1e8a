/* The space of a graph's `of` choices, and picking the fastest point in it. */
#ifndef TS_ENGINE_SEARCH_H
#define TS_ENGINE_SEARCH_H

#include "engine/run.h"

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

tilesim_status ts_bound_request(const ts_request *request, ts_candidate *candidate,
                                tilesim_error **error);
void ts_sort_candidates(ts_candidate *candidates, int64_t count);
/* Whether a failure rules out only this choice. */
static inline bool ts_is_infeasible(tilesim_status status) {
    return status == TILESIM_DOES_NOT_FIT;
}

/* Fills in the request's parameters that have no value: with the fastest, or by bound alone. */
tilesim_status ts_search(ts_arena *arena, const ts_request *request, bool by_bound,
                         tilesim_error **error);

#endif
