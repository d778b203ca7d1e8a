#include "engine/search.h"

#include <math.h>
#include <stdlib.h>

enum {
    SMALL_SPACE = 8, /* up to here, every candidate that its bound allows is run in full */
    LEAST_SCREENED = 3,
    SCREENING_BUDGET = 70000 /* executions */
};

tilesim_status ts_space_make(ts_arena *arena, const ts_request *request, bool defaults_too,
                             ts_choice_space *space, tilesim_error **error) {
    const tilesim_graph *graph = request->graph;
    *space = (ts_choice_space){.size = 1};
    for (int i = 0; i < graph->param_count; i++) {
        const ts_symbol *param = &graph->symbols[i];
        if (request->params[i] || !param->choice_count || (param->value && !defaults_too))
            continue;
        ts_scope scope;
        ts_dimension_of_space dimension = {.param = i};
        TS_TRY(ts_scope_init(&scope, arena, graph, request->arch, request->params, error));
        TS_TRY(ts_scope_choices(&scope, i, &dimension.values, &dimension.count, error));
        int distinct = 0;
        for (int v = 0; v < dimension.count; v++) {
            bool repeated = false;
            for (int earlier = 0; earlier < distinct && dimension.count < 256; earlier++)
                repeated |= ts_constant_mix(0, dimension.values[earlier]) ==
                            ts_constant_mix(0, dimension.values[v]);
            if (!repeated)
                dimension.values[distinct++] = dimension.values[v];
        }
        dimension.count = TS_MAX(distinct, 1);
        TS_PUSH(arena, space->dimensions, space->dimension_count, dimension);
        if ((space->size *= dimension.count) > TS_MAX_CANDIDATES)
            return TS_BAD(param->where,
                          "the choices make over the limit of %d combinations; fix some with -D",
                          TS_MAX_CANDIDATES);
    }
    return TILESIM_OK;
}

void ts_space_point(const ts_choice_space *space, int64_t index, const ts_code **params) {
    for (int i = space->dimension_count - 1; i >= 0; i--) {
        const ts_dimension_of_space *dimension = &space->dimensions[i];
        params[dimension->param] = dimension->values[index % dimension->count];
        index /= dimension->count;
    }
}

static tilesim_status try_pass(const ts_request *request, ts_pass_kind kind, ts_outcome *total,
                               ts_machine *machine, tilesim_error **error) {
    ts_arena arena = {0};
    ts_pass pass = {0};
    ts_machine_init(machine, request->arch,
                    request->clock_hz ? request->clock_hz
                                      : ts_arch_number(request->arch, TS_KEY_SM_CLOCK));
    tilesim_status status = ts_run_pass(&arena, request, machine, kind, &pass, error);
    *total = pass.total;
    ts_arena_release(&arena);
    return status;
}

tilesim_status ts_bound_request(const ts_request *request, ts_candidate *candidate,
                                tilesim_error **error) {
    ts_outcome total;
    ts_machine machine;
    TS_TRY(try_pass(request, TS_PASS_BOUNDS, &total, &machine, error));
    candidate->least_us = ts_microseconds(&machine, total.ticks);
    candidate->likely_us = ts_microseconds(&machine, total.resident_ticks);
    return TILESIM_OK;
}

static int compare_candidates(const void *left, const void *right) {
    const ts_candidate *a = left, *b = right;
    if (a->likely_us != b->likely_us)
        return a->likely_us < b->likely_us ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void ts_sort_candidates(ts_candidate *candidates, int64_t count) {
    if (count)
        qsort(candidates, (size_t)count, sizeof *candidates, compare_candidates);
}

static tilesim_status list_feasible(ts_arena *arena, const ts_request *request,
                                    const ts_choice_space *space, ts_candidate **candidates,
                                    int64_t *count, tilesim_error **error) {
    int64_t telling = 0;
    for (int64_t i = 0; i < space->size; i++) {
        ts_candidate candidate = {.index = i};
        ts_space_point(space, i, request->params);
        tilesim_status status = ts_bound_request(request, &candidate, NULL);
        if (status == TILESIM_OK) {
            TS_PUSH(arena, *candidates, *count, candidate);
        } else if (status == TILESIM_NO_MEMORY) {
            return TS_NO_MEMORY();
        } else if (!ts_is_infeasible(status)) {
            telling = i;
            *count = 0;
            break;
        }
    }
    if (*count)
        return TILESIM_OK;
    ts_candidate none;
    ts_space_point(space, telling, request->params);
    tilesim_status status = ts_bound_request(request, &none, error);
    if (ts_is_infeasible(status))
        ts_error_add_context(error, request->graph->symbols[space->dimensions->param].where,
                             "none of the %lld choices of %s can run", (long long)space->size,
                             request->graph->name);
    return status ? status : TS_CANCELLED();
}

tilesim_status ts_search(ts_arena *arena, const ts_request *request, bool by_bound,
                         tilesim_error **error) {
    ts_choice_space space;
    ts_candidate *candidates = NULL;
    int64_t count = 0;
    TS_TRY(ts_space_make(arena, request, false, &space, error));
    if (!space.dimension_count)
        return TILESIM_OK;
    TS_TRY(list_feasible(arena, request, &space, &candidates, &count, error));
    ts_sort_candidates(candidates, count);
    double best_us = INFINITY, spent = 0;
    int64_t best = 0;
    bool screens = count > SMALL_SPACE;
    for (int64_t i = 0, tried = 0; i < count && count > 1; i++) {
        double time_us = candidates[i].least_us;
        if (time_us >= best_us)
            continue;
        if (!by_bound) {
            ts_outcome total;
            ts_machine machine;
            ts_space_point(&space, candidates[i].index, request->params);
            TS_TRY(try_pass(request, screens ? TS_PASS_SCREENS : TS_PASS_SIMULATES, &total,
                            &machine, error));
            time_us = ts_microseconds(&machine, total.ticks);
            spent += total.simulated_executions;
        }
        if (time_us < best_us) {
            best_us = time_us;
            best = i;
        }
        if (screens && ++tried >= LEAST_SCREENED && spent > SCREENING_BUDGET)
            break;
    }
    ts_space_point(&space, count ? candidates[best].index : 0, request->params);
    return TILESIM_OK;
}
