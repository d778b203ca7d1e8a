#include "engine/run.h"

#include "model/power.h"
#include <math.h>
#include <stdlib.h>

/* Unless it is launched alone, a kernel is taken to run about this often in a row, as in a
 * benchmark. */
enum { BENCHMARK_REPEATS = 10 };

/* A unit below this share of its time is not what holds the kernel back. */
#define LIMITING_SHARE 0.6

static ts_power_demand demand_of(const ts_machine *machine, const ts_outcome *total) {
    double on_chip = 0;
    for (int unit = 0; unit < TS_UNIT_DRAM; unit++)
        on_chip = fmax(on_chip, total->busy_ticks[unit]);
    double slack = fmax(total->busy_ticks[TS_UNIT_DRAM] - on_chip, 0);
    return (ts_power_demand){ts_seconds(machine, total->ticks), total->core_joules,
                             total->dram_joules, total->ticks > 0 ? slack / total->ticks : 0};
}

/* What an instance finds in L2 when `copies` of it, each on its own operands, go round. */
static ts_remnants after_other_copies(const ts_remnants *own, int copies, double capacity_bytes) {
    ts_remnants found = *own;
    ts_remnant others = {.identity = 1, .tensor = -1};
    for (int i = 0; i < own->count; i++) {
        others.room_bytes += own->items[i].room_bytes * (copies - 1);
        others.dirty_bytes += own->items[i].dirty_bytes * (copies - 1);
    }
    ts_remnants_push(&found, others, capacity_bytes);
    return found;
}

/* Bound by its tensor cores and with DRAM to spare, a run takes as many cycles at a lower clock. */
static bool keeps_its_cycles(const tilesim_result *result) {
    bool keeps = result->request.launch <= TS_LAUNCH_ONCE;
    for (int i = 0; i < result->pass.launch_count; i++) {
        const ts_outcome *outcome = &result->pass.launches[i].outcome;
        keeps &= outcome->busy_ticks[TS_UNIT_TENSOR] > 0.75 * outcome->ticks &&
                 outcome->busy_ticks[TS_UNIT_DRAM] < LIMITING_SHARE * outcome->ticks;
    }
    return keeps;
}

static void slow_down(tilesim_result *result, double clock_hz) {
    double share = clock_hz / result->machine.clock_hz;
    result->machine.clock_hz = clock_hz;
    result->pass.total.busy_ticks[TS_UNIT_DRAM] *= share;
    for (int i = 0; i < result->pass.launch_count; i++)
        result->pass.launches[i].outcome.busy_ticks[TS_UNIT_DRAM] *= share;
}

static tilesim_status run_passes(tilesim_result *result, ts_choices *own_choices,
                                 tilesim_error **error) {
    ts_request request = result->request;
    ts_pass *pass = &result->pass;
    double boost_hz = ts_arch_number(request.arch, TS_KEY_SM_CLOCK),
           clock_hz = request.clock_hz ? request.clock_hz : boost_hz;
    if (!request.choices)
        request.choices = own_choices;
    ts_machine_init(&result->machine, request.arch, clock_hz);
    /* A pass that only warms L2 need not be fine. */
    TS_TRY(ts_run_pass(&result->arena, &request, &result->machine,
                       request.warm && !request.exact ? TS_PASS_SCREENS : TS_PASS_SIMULATES, pass,
                       error));
    bool alone = request.launch == TS_LAUNCH_ONCE || request.launch == TS_LAUNCH_SINGLE;
    double repeats = alone ? 1 : (double)BENCHMARK_REPEATS * request.copies;
    if (!request.clock_hz)
        clock_hz = ts_sustained_clock_hz(request.arch, demand_of(&result->machine, &pass->total),
                                         request.sustained ? INFINITY : repeats);
    if (!request.warm && clock_hz != result->machine.clock_hz && keeps_its_cycles(result)) {
        slow_down(result, clock_hz);
    } else if (request.warm || clock_hz != result->machine.clock_hz) {
        ts_remnants found = {0};
        if (request.warm)
            found = after_other_copies(&pass->remnants, request.copies,
                                       result->machine.value[TS_KEY_L2_SIZE]);
        *pass = (ts_pass){.remnants = found};
        ts_machine_init(&result->machine, request.arch, clock_hz);
        TS_TRY(ts_run_pass(&result->arena, &request, &result->machine, TS_PASS_SIMULATES, pass,
                           error));
    }
    pass->total.ticks = ceil(pass->total.ticks / TS_TICKS_PER_CYCLE) * TS_TICKS_PER_CYCLE;
    result->joules = ts_energy_joules(request.arch, demand_of(&result->machine, &pass->total),
                                      fmin(clock_hz, boost_hz));
    return TILESIM_OK;
}

tilesim_status ts_run(const ts_request *request, tilesim_result **result, tilesim_error **error) {
    tilesim_result *made;
    TS_NEED(*result = made = calloc(1, sizeof *made));
    made->graph = ts_graph_retain(request->graph);
    made->arch = *request->arch;
    ts_choices own_choices = {0};
    tilesim_status status = ts_request_copy(&made->arena, request, &made->request, NULL, error);
    made->request.arch = &made->arch;
    if (status == TILESIM_OK)
        status = run_passes(made, &own_choices, error);
    made->request.choices = NULL;
    ts_arena_release(&own_choices.arena);
    if (status != TILESIM_OK) {
        tilesim_result_destroy(made);
        *result = NULL;
    }
    return status;
}

tilesim_status ts_run_time_us(const ts_request *request, double *time_us, tilesim_error **error) {
    tilesim_result *result;
    TS_TRY(ts_run(request, &result, error));
    *time_us = tilesim_result_time_us(result);
    tilesim_result_destroy(result);
    return TILESIM_OK;
}

static tilesim_status note_unused_keys(tilesim_result *result, const tilesim_options *options,
                                       tilesim_error **error) {
    for (int i = 0; i < options->overrides.count; i++) {
        const char *key = options->overrides.items[i].name;
        if (ts_usage_covers(&result->pass.usage, &result->arch, key))
            continue;
        TS_NEED(key = ts_strdup(&result->arena, key));
        TS_PUSH(&result->arena, result->unused_keys, result->unused_key_count, key);
    }
    return TILESIM_OK;
}

tilesim_status tilesim_simulate(const tilesim_graph *graph, const tilesim_arch *arch,
                                const tilesim_options *options, tilesim_result **result,
                                tilesim_error **error) {
    ts_arena arena = {0};
    ts_request request;
    *result = NULL;
    options = ts_options_or_defaults(options);
    tilesim_status status = ts_request_make(&arena, graph, arch, options, &request, error);
    if (status == TILESIM_OK)
        status = ts_run(&request, result, error);
    ts_arena_release(&arena);
    if (status == TILESIM_OK) {
        (*result)->request.cancel = (ts_cancel){0};
        status = note_unused_keys(*result, options, error);
    }
    if (status != TILESIM_OK) {
        tilesim_result_destroy(*result);
        *result = NULL;
    }
    return status;
}

void tilesim_result_destroy(tilesim_result *result) {
    if (!result)
        return;
    ts_arena_release(&result->arena);
    tilesim_graph_destroy(result->graph);
    free(result);
}

double ts_share_of_sms(const ts_machine *machine, const ts_kernel *kernel) {
    int usable =
        kernel->occupancy.resident_clusters / kernel->occupancy.ctas_per_sm * kernel->cluster_ctas;
    return fmin((double)kernel->ctas, usable) / machine->sms;
}

int ts_bottleneck(const ts_outcome *outcome, double share_of_sms) {
    int busiest = -1;
    double most = LIMITING_SHARE * outcome->ticks;
    for (int unit = 0; unit < TS_UNITS; unit++) {
        double busy = outcome->busy_ticks[unit] / (unit < TS_SM_UNITS ? share_of_sms : 1);
        if (busy > most) {
            most = busy;
            busiest = unit;
        }
    }
    return busiest;
}

/* Of several launches: the limit under which most of the time is spent. */
int ts_result_bottleneck(const tilesim_result *result) {
    double ticks[TS_UNITS + 1] = {0};
    int longest = 0;
    for (const ts_launch *launch = result->pass.launches;
         launch < TS_END(result->pass.launches, result->pass.launch_count); launch++) {
        ticks[1 +
              ts_bottleneck(&launch->outcome, ts_share_of_sms(&result->machine, launch->kernel))] +=
            launch->times * launch->outcome.ticks;
        ticks[0] += launch->times * launch->gap_ticks;
    }
    for (int i = 1; i <= TS_UNITS; i++)
        longest = ticks[i] > ticks[longest] ? i : longest;
    return longest - 1;
}

double tilesim_result_time_us(const tilesim_result *result) {
    return ts_microseconds(&result->machine, result->pass.total.ticks);
}
double tilesim_result_cycles(const tilesim_result *result) {
    return result->pass.total.ticks / TS_TICKS_PER_CYCLE;
}
double tilesim_result_clock_mhz(const tilesim_result *result) {
    return result->machine.clock_hz / 1e6;
}
double tilesim_result_energy_j(const tilesim_result *result) {
    return result->joules;
}
double tilesim_result_flops(const tilesim_result *result) {
    return round(result->pass.total.flops);
}
double tilesim_result_dram_read_bytes(const tilesim_result *result) {
    return round(result->pass.total.dram_read_bytes);
}
double tilesim_result_dram_write_bytes(const tilesim_result *result) {
    return round(result->pass.total.dram_write_bytes);
}
const char *tilesim_result_bottleneck(const tilesim_result *result) {
    return ts_bottleneck_name(ts_result_bottleneck(result));
}

double tilesim_result_utilization(const tilesim_result *result, const char *unit) {
    const ts_outcome *total = &result->pass.total;
    int index = ts_word_index(ts_unit_names, unit);
    return index < 0 ? NAN : total->busy_ticks[index] / fmax(total->ticks, 1);
}
