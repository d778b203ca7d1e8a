#include "study/what_if.h"

#include "run/search.h"
#include "study/pool.h"
#include <stdlib.h>
#include <string.h>

/* Keys `first` to `last` change together. */
typedef struct {
    ts_key first, last;
    double factor;
} change;

/* What bounds a run without being a unit's rate. */
static const change other_changes[] = {
    {TS_KEY_SM_COUNT, TS_KEY_SM_COUNT, 2},
    {TS_KEY_SHARED_SIZE, TS_KEY_SHARED_SIZE, 2},
    {TS_KEY_L2_SIZE, TS_KEY_L2_SIZE, 2},
    {TS_KEY_POWER_LIMIT, TS_KEY_POWER_LIMIT, 2},
    {TS_KEY_TMA_LATENCY, TS_KEY_TMA_LATENCY, 0.5},
    {TS_KEY_L2_LATENCY, TS_KEY_L2_FAR_LATENCY, 0.5},
    {TS_KEY_DRAM_LATENCY, TS_KEY_DRAM_JITTER, 0.5},
    {TS_KEY_LAUNCH_START, TS_KEY_LAUNCH_START, 0.5},
};
_Static_assert(TS_KEY_DRAM_JITTER == TS_KEY_DRAM_LATENCY + 3 &&
                   TS_KEY_L2_FAR_LATENCY == TS_KEY_L2_LATENCY + 1,
               "DRAM's latencies are halved together, and so are L2's");

typedef struct {
    ts_phrase label;
    ts_request request;
    double time_us; /* 0 if it cannot run */
    int position;
} trial;

typedef struct {
    ts_arena arena;
    const tilesim_result *result;
    const tilesim_options *options;
    ts_memo memo;
    trial *trials;
    int count;
} study;

/* The trial keeps the run's own choices, so that it shows one change alone. */
static tilesim_status add_trial(study *state, ts_phrase label, tilesim_arch **arch,
                                tilesim_error **error) {
    const tilesim_result *result = state->result;
    trial added = {.label = label, .position = state->count};
    TS_TRY(ts_request_copy(&state->arena, &result->request, &added.request, arch, error));
    added.request.memo = &state->memo;
    added.request.cancel = state->options->cancel;
    for (int i = 0; i < result->graph->param_count; i++)
        if (result->graph->symbols[i].choice_count && !result->graph->symbols[i].value)
            added.request.params[i] = result->pass.params[i];
    TS_PUSH(&state->arena, state->trials, state->count, added);
    return TILESIM_OK;
}

static tilesim_status add_change(study *state, change each, tilesim_error **error) {
    const char *name = ts_keys[each.first].name;
    /* The keys of a table, such as the tensor cores' rate for each dtype, go by the table's name.
     */
    const char *first_dot = strchr(name, '.'), *last_dot = strrchr(name, '.');
    int length = (int)(first_dot == last_dot ? strlen(name) : (size_t)(last_dot - name));
    tilesim_arch *arch;
    TS_TRY(add_trial(state,
                     ts_phrase_of("%.*s %s", length, name, each.factor > 1 ? "doubled" : "halved"),
                     &arch, error));
    for (int key = (int)each.first; key <= (int)each.last; key++)
        arch->values[key].value *= each.factor;
    return TILESIM_OK;
}

static tilesim_status add_resources(study *state, tilesim_error **error) {
    const tilesim_result *result = state->result;
    for (int unit = 0; unit < TS_UNITS; unit++)
        if (result->pass.total.busy_ticks[unit] > 0)
            TS_TRY(add_change(state, (change){ts_units[unit].first_key, ts_units[unit].last_key, 2},
                              error));
    for (const change *each = other_changes; each < other_changes + TS_COUNT(other_changes); each++)
        if (ts_usage_covers(&result->pass.usage, &result->arch, ts_keys[each->first].name) &&
            ts_arch_number(&result->arch, each->first) + ts_arch_number(&result->arch, each->last) >
                0)
            TS_TRY(add_change(state, *each, error));
    return TILESIM_OK;
}

static bool is_neighbour(const ts_dimension_of_space *dimension, int at, const ts_code *now) {
    const ts_code *value = dimension->values[at];
    if (ts_constant_mix(0, value) == ts_constant_mix(0, now))
        return false;
    for (int i = 0; i < dimension->count && now->type == TS_INTEGER && value->type == TS_INTEGER;
         i++) {
        int64_t other = dimension->values[i]->range.low;
        if (other > TS_MIN(value->range.low, now->range.low) &&
            other < TS_MAX(value->range.low, now->range.low))
            return false;
    }
    return true;
}

static tilesim_status add_neighbours(study *state, tilesim_error **error) {
    const tilesim_result *result = state->result;
    ts_request open;
    ts_choice_space space;
    TS_TRY(ts_request_copy(&state->arena, &result->request, &open, NULL, error));
    for (int i = 0; i < result->graph->param_count; i++)
        open.params[i] = result->graph->symbols[i].choice_count ? NULL : result->pass.params[i];
    TS_TRY(ts_space_make(&state->arena, &open, true, &space, error));
    for (const ts_dimension_of_space *dimension = space.dimensions;
         dimension < TS_END(space.dimensions, space.dimension_count); dimension++)
        for (int i = 0; i < dimension->count; i++) {
            if (!is_neighbour(dimension, i, result->pass.params[dimension->param]))
                continue;
            ts_text value = {0};
            ts_constant_print(&value, dimension->values[i]);
            ts_phrase label = ts_phrase_of("%s = %s", result->graph->symbols[dimension->param].name,
                                           ts_text_string(&value));
            ts_text_release(&value);
            TS_TRY(add_trial(state, label, NULL, error));
            state->trials[state->count - 1].request.params[dimension->param] = dimension->values[i];
        }
    return TILESIM_OK;
}

static tilesim_status run_trial(void *context, int64_t index, tilesim_error **error) {
    trial *each = &((study *)context)->trials[index];
    tilesim_error *why = NULL;
    tilesim_status status = ts_run_time_us(&each->request, &each->time_us, &why);
    ts_error_pass(ts_is_fatal(status) ? error : NULL, why);
    return ts_is_fatal(status) ? status : TILESIM_OK;
}

static int compare_trials(const void *left, const void *right) {
    const trial *a = left, *b = right;
    return a->time_us != b->time_us ? (a->time_us > b->time_us) - (a->time_us < b->time_us)
                                    : a->position - b->position;
}

static tilesim_status run_study(study *state, ts_arena *arena, ts_what_if **what_ifs, int *count,
                                tilesim_error **error) {
    TS_TRY(add_resources(state, error));
    TS_TRY(add_neighbours(state, error));
    TS_TRY(ts_run_jobs(state->options,
                       &(ts_jobs){.count = state->count, .run = run_trial, .context = state},
                       error));
    if (state->count)
        qsort(state->trials, (size_t)state->count, sizeof *state->trials, compare_trials);
    TS_NEW(arena, *what_ifs, state->count);
    *count = 0;
    for (const trial *each = state->trials; each < TS_END(state->trials, state->count); each++)
        if (each->time_us)
            (*what_ifs)[(*count)++] = (ts_what_if){each->label, each->time_us};
    return TILESIM_OK;
}

tilesim_status ts_run_what_ifs(ts_arena *arena, const tilesim_result *result,
                               const tilesim_options *options, ts_what_if **what_ifs, int *count,
                               tilesim_error **error) {
    study state = {.result = result, .options = options};
    ts_memo_init(&state.memo);
    tilesim_status status = run_study(&state, arena, what_ifs, count, error);
    ts_memo_release(&state.memo);
    ts_arena_release(&state.arena);
    return status;
}
