/* One pass through a run's launches: choices, L2 from each kernel to the next, and gaps. */
#include "engine/search.h"

#include <math.h>
#include <string.h>

enum { SCREENING_SAMPLE = 12000, REMEMBERED_LAUNCHES = 256, ANONYMOUS = 1 };

typedef struct {
    ts_launcher launcher; /* first, so that its callback can find the rest */
    const ts_request *request;
    const ts_machine *machine;
    ts_pass_kind kind;
    ts_pass *pass;
} sequence;

static uint64_t mix_params(uint64_t seed, const tilesim_graph *graph,
                           const ts_code *const *params) {
    for (int i = 0; i < graph->param_count; i++)
        seed = params[i] ? ts_constant_mix(seed, params[i]) : ts_mix(seed, 0);
    return seed;
}

static uint64_t choice_key(const ts_choices *choices, const ts_call *call) {
    uint64_t key = ts_mix(0, (uint64_t)(uintptr_t)call->graph);
    return choices->held ? ts_mix_string(key, call->name)
                         : mix_params(key, call->graph, call->params);
}

static const ts_code **recall_choices(const ts_choices *choices, uint64_t key) {
    for (int i = 0; choices && i < choices->count; i++)
        if (choices->entries[i].key == key)
            return choices->entries[i].params;
    return NULL;
}

static tilesim_status remember_choices(ts_choices *choices, uint64_t key, const ts_scope *scope,
                                       tilesim_error **error) {
    struct ts_choice_entry entry = {key, NULL};
    for (int p = 0; p < scope->graph->param_count; p++) {
        const ts_symbol *param = &scope->graph->symbols[p];
        if (!param->choice_count || (param->value && !choices->held))
            continue;
        if (!entry.params)
            TS_NEW(&choices->arena, entry.params, scope->graph->param_count);
        entry.params[p] = scope->values[p];
        TS_TRY(ts_constant_copy(&choices->arena, &entry.params[p], error));
    }
    if (entry.params)
        TS_PUSH(&choices->arena, choices->entries, choices->count, entry);
    return TILESIM_OK;
}

static uint64_t identity_of(const ts_call *call, int tensor) {
    return tensor < 0                 ? ANONYMOUS
           : call->identities[tensor] ? call->identities[tensor]
                                      : ts_mix(call->instance, (uint64_t)tensor + 1);
}

/* Marks which remnants are this kernel's tensors, and returns a digest of what it will find. */
static uint64_t claim_remnants(const ts_call *call, ts_remnants *remnants, double capacity_bytes) {
    uint64_t digest = 0;
    double dirty_bytes = 0, foreign_bytes = 0;
    for (ts_remnant *remnant = remnants->items; remnant < TS_END(remnants->items, remnants->count);
         remnant++) {
        remnant->tensor = call->graph->tensor_count - 1;
        while (remnant->tensor >= 0 && identity_of(call, remnant->tensor) != remnant->identity)
            remnant->tensor--;
        dirty_bytes += remnant->dirty_bytes;
        foreign_bytes += remnant->room_bytes;
        if (remnant->tensor >= 0)
            digest = ts_mix(ts_mix(digest, (uint64_t)remnant->tensor),
                            (uint64_t)(64 * remnant->share) << 8 |
                                (uint64_t)(16 * foreign_bytes / capacity_bytes));
    }
    return ts_mix(digest, (uint64_t)ceil(256 * dirty_bytes / capacity_bytes));
}

/* What the kernel touched becomes the most recent; the rest ages as far as that pushes it. */
static void leave_remnants(const ts_call *call, const ts_launch *launch, double capacity_bytes,
                           ts_remnants *remnants) {
    const ts_remnants *own = &launch->outcome.remnants;
    ts_remnants before = *remnants;
    remnants->count = 0;
    for (int i = 0; i < before.count; i++) {
        bool touched = false;
        for (int j = 0; j < own->count; j++)
            touched |= !own->items[j].identity && own->items[j].tensor >= 0 &&
                       own->items[j].tensor == before.items[i].tensor;
        if (!touched)
            ts_remnants_push(remnants, before.items[i], capacity_bytes);
    }
    for (int j = 0; j < own->count; j++) {
        ts_remnant remnant = own->items[j];
        if (remnant.identity)
            continue;
        remnant.identity = identity_of(call, remnant.tensor);
        ts_remnants_push(remnants, remnant, capacity_bytes);
    }
}

/* The engine's own state is dropped, and only the tallies are kept in `arena`. */
static tilesim_status simulate(ts_arena *arena, const ts_machine *machine, const ts_kernel *kernel,
                               const ts_launch_settings *settings, ts_outcome *outcome,
                               tilesim_error **error) {
    ts_tally *kept;
    TS_NEW(arena, kept, kernel->node_count);
    ts_arena scratch = {0};
    ts_kernel borrowed = *kernel;
    borrowed.arena = &scratch;
    tilesim_status status = ts_simulate_kernel(machine, &borrowed, settings, outcome, error);
    if (status == TILESIM_OK)
        outcome->tallies =
            memcpy(kept, outcome->tallies, (size_t)kernel->node_count * sizeof *kept);
    ts_arena_release(&scratch);
    return status;
}

static ts_launch_settings settings_of(const ts_request *request, const ts_launch *launch) {
    return (ts_launch_settings){.exact = request->exact,
                                .ignored = request->ignored,
                                .remnants = launch->before,
                                .cancel = request->cancel};
}

tilesim_status ts_observe_launch(const tilesim_result *result, const ts_launch *launch,
                                 ts_observer *observer, tilesim_error **error) {
    ts_arena arena = {0};
    ts_outcome outcome;
    ts_launch_settings settings = settings_of(&result->request, launch);
    settings.observer = observer;
    tilesim_status status =
        simulate(&arena, &result->machine, launch->kernel, &settings, &outcome, error);
    ts_arena_release(&arena);
    return status;
}

static tilesim_status time_launch(sequence *state, const ts_call *call, ts_launch *launch,
                                  tilesim_error **error) {
    ts_pass *pass = state->pass;
    double capacity_bytes = state->machine->value[TS_KEY_L2_SIZE];
    launch->key =
        mix_params(claim_remnants(call, &pass->remnants, capacity_bytes) + (uintptr_t)call->graph,
                   call->graph, call->params);
    const ts_launch *twin = NULL;
    for (int i = TS_MAX(pass->launch_count - REMEMBERED_LAUNCHES, 0);
         i < pass->launch_count && !state->request->exact; i++)
        if (pass->launches[i].key == launch->key)
            twin = &pass->launches[i];
    if (twin) {
        launch->before = twin->before;
        launch->outcome = twin->outcome;
        launch->outcome.simulated_executions = 0;
    } else {
        if (pass->remnants.count) {
            TS_NEW(state->launcher.arena, launch->before, 1);
            *launch->before = pass->remnants;
        }
        ts_launch_settings settings = settings_of(state->request, launch);
        settings.budget = state->kind == TS_PASS_SCREENS ? SCREENING_SAMPLE : 0;
        settings.exact &= state->kind != TS_PASS_SCREENS;
        TS_TRY(simulate(state->launcher.arena, state->machine, launch->kernel, &settings,
                        &launch->outcome, error));
    }
    leave_remnants(call, launch, capacity_bytes, &pass->remnants);
    return TILESIM_OK;
}

static double gap_before(const sequence *state, const ts_call *call) {
    ts_launch_mode mode = state->request->launch;
    if (mode <= TS_LAUNCH_ONCE || (mode == TS_LAUNCH_SINGLE && !state->pass->launch_count) ||
        (call->early && state->machine->value[TS_KEY_LAUNCH_OVERLAP]))
        return 0;
    return state->machine
        ->ticks[mode == TS_LAUNCH_GRAPH ? TS_KEY_LAUNCH_GRAPH_GAP : TS_KEY_LAUNCH_STREAM_GAP];
}

void ts_add_launch(ts_outcome *total, const ts_launch *launch) {
    const ts_outcome *part = &launch->outcome;
    double times = launch->times;
    total->ticks += times * (part->ticks + launch->gap_ticks);
    for (int unit = 0; unit < TS_UNITS; unit++)
        total->busy_ticks[unit] += times * part->busy_ticks[unit];
    total->flops += times * part->flops;
    total->executed_flops += times * part->executed_flops;
    total->vector_flops += times * part->vector_flops;
    total->executions += times * part->executions;
    total->simulated_executions += part->simulated_executions;
    total->read_bytes += times * part->read_bytes;
    total->written_bytes += times * part->written_bytes;
    total->dram_read_bytes += times * part->dram_read_bytes;
    total->dram_write_bytes += times * part->dram_write_bytes;
    total->core_joules += times * part->core_joules;
    total->dram_joules += times * part->dram_joules;
    total->resident_ticks += times * (part->resident_ticks + launch->gap_ticks);
}

static tilesim_status launch_kernel(sequence *state, const ts_call *call, ts_scope **scope,
                                    tilesim_error **error) {
    ts_arena *arena = state->launcher.arena;
    ts_kernel *kernel;
    TS_NEW(arena, kernel, 1);
    TS_TRY(ts_kernel_bind(kernel, arena, call->graph, state->machine->arch, call->params, error));
    *scope = &kernel->scope;
    ts_usage_merge(&state->launcher.usage, &kernel->scope.usage);
    ts_launch launch = {.name = call->name,
                        .kernel = kernel,
                        .times = call->times,
                        .gap_ticks = gap_before(state, call)};
    if (state->kind == TS_PASS_BOUNDS)
        TS_TRY(ts_bound_kernel(state->machine, kernel, &launch.outcome.ticks,
                               &launch.outcome.resident_ticks, error));
    else if (state->kind != TS_PASS_BINDS)
        TS_TRY(time_launch(state, call, &launch, error));
    ts_add_launch(&state->pass->total, &launch);
    TS_PUSH(arena, state->pass->launches, state->pass->launch_count, launch);
    return TILESIM_OK;
}

static tilesim_status launch_workload(ts_launcher *launcher, ts_call *call, tilesim_error **error) {
    sequence *state = (sequence *)launcher;
    ts_choices *choices = state->request->choices;
    if (ts_is_cancelled(state->request->cancel))
        return TS_CANCELLED();
    uint64_t key = choices ? choice_key(choices, call) : 0;
    const ts_code **recalled = recall_choices(choices, key);
    for (int p = 0; recalled && p < call->graph->param_count; p++) {
        call->params[p] = call->params[p] ? call->params[p] : recalled[p];
        TS_TRY(ts_constant_copy(launcher->arena, &call->params[p], error));
    }
    ts_request own = *state->request;
    own.graph = call->graph;
    own.params = call->params;
    own.choices = NULL;
    own.ignored = TS_IGNORE_NONE;
    TS_TRY(ts_search(launcher->arena, &own, state->kind == TS_PASS_BOUNDS, error));
    ts_scope *scope;
    if (call->graph->launches) {
        TS_NEW(launcher->arena, scope, 1);
        TS_TRY(ts_walk_launches(launcher, call, scope, error));
    } else {
        TS_TRY(launch_kernel(state, call, &scope, error));
    }
    if (choices && !choices->frozen && !recalled)
        TS_TRY(remember_choices(choices, key, scope, error));
    if (*call->name)
        return TILESIM_OK;
    state->pass->params = scope->values;
    scope->loop = 0;
    return ts_scope_flag(scope, call->graph->validated, "validated", &state->pass->validated,
                         error);
}

tilesim_status ts_run_pass(ts_arena *arena, const ts_request *request, const ts_machine *machine,
                           ts_pass_kind kind, ts_pass *pass, tilesim_error **error) {
    sequence state = {.launcher = {.arena = arena,
                                   .arch = machine->arch,
                                   .exact = request->exact,
                                   .launch = launch_workload},
                      .request = request,
                      .machine = machine,
                      .kind = kind,
                      .pass = pass};
    ts_call call;
    TS_TRY(ts_call_make(arena, request->graph, request->params, &call, error));
    TS_TRY(launch_workload(&state.launcher, &call, error));
    pass->usage = state.launcher.usage;
    pass->usage.features |= (uint32_t)(request->launch > TS_LAUNCH_ONCE) << TS_USES_GAP;
    if (request->launch == TS_LAUNCH_GRAPH || request->launch == TS_LAUNCH_SINGLE)
        pass->total.ticks += machine->ticks[TS_KEY_LAUNCH_REPLAY] / request->copies;
    return TILESIM_OK;
}

tilesim_status ts_bind_request(ts_arena *arena, const ts_request *request, ts_pass *pass,
                               tilesim_error **error) {
    ts_machine machine;
    ts_machine_init(&machine, request->arch, ts_arch_number(request->arch, TS_KEY_SM_CLOCK));
    *pass = (ts_pass){0};
    return ts_run_pass(arena, request, &machine, TS_PASS_BINDS, pass, error);
}
