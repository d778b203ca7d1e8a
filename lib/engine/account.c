/* Adding up a kernel's tallies, and the bounds that follow from its work alone. */
#include "engine/engine.h"

#include "model/dram.h"
#include "model/noc.h"
#include "model/power.h"
#include <math.h>

void ts_tally_from_work(const ts_kernel *kernel, int index, ts_node_work work, ts_tally *tally) {
    const ts_node *node = &kernel->nodes[index];
    tally->of[TS_TALLY_EXECUTIONS] = work.executions * ts_node_members(kernel, node);
    tally->of[TS_TALLY_SIZE] = work.size / ts_node_multicast(kernel, node);
    tally->of[TS_TALLY_BYTES] =
        node->access ? ts_bytes_of(node->dtype, tally->of[TS_TALLY_SIZE]) : 0;
}

static void add_node(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                     const ts_cost *cost, const double *tally, ts_outcome *outcome) {
    double amount = tally[node->access ? TS_TALLY_BYTES : TS_TALLY_EXECUTIONS];
    for (int unit = 0; unit < TS_UNITS; unit++) {
        bool receives = unit == TS_UNIT_PORT || unit == TS_UNIT_SHARED;
        if (unit != TS_UNIT_NOC)
            outcome->busy_ticks[unit] +=
                amount * cost->ticks[unit] * (receives ? ts_node_multicast(kernel, node) : 1);
    }
    outcome->busy_ticks[node->access ? TS_UNIT_IN_FLIGHT : TS_UNIT_NOC] +=
        tally[TS_TALLY_PATH_TICKS];
    outcome->executions +=
        node->hidden ? 0 : tally[TS_TALLY_EXECUTIONS] / ts_node_members(kernel, node);
    outcome->busy_ticks[TS_UNIT_DRAM] += tally[TS_TALLY_MISSED_BYTES] * cost->miss_ticks;
    outcome->dram_read_bytes += tally[TS_TALLY_MISSED_BYTES];
    if (node->access)
        *(node->op == TS_LOAD ? &outcome->read_bytes : &outcome->written_bytes) += amount;
    if (node->price)
        outcome->vector_flops += amount * cost->flops;
    if (node->op != TS_MMA)
        return;
    outcome->flops += 2 * tally[TS_TALLY_SIZE];
    outcome->executed_flops += amount * cost->flops;
    /* Padding is zeros, which switch next to nothing. */
    if (node->via != TS_FMA)
        outcome->core_joules += 2 * tally[TS_TALLY_SIZE] * ts_flop_energy_scale(node->dtype) *
                                machine->value[TS_KEY_POWER_TENSOR];
}

void ts_account(const ts_machine *machine, const ts_kernel *kernel, const ts_cost *costs,
                ts_outcome *outcome) {
    double *busy = outcome->busy_ticks;
    for (int i = 0; i < kernel->node_count; i++)
        add_node(machine, kernel, &kernel->nodes[i], &costs[i], outcome->tallies[i].of, outcome);
    busy[TS_UNIT_DRAM] += outcome->dram_write_bytes * ts_dram_make(machine).write_ticks;
    busy[TS_UNIT_L2] += outcome->dram_read_bytes * machine->ticks_per_byte[TS_KEY_L2_BANDWIDTH];
    busy[TS_UNIT_NOC] /= ts_noc_links_per_sm((ts_topology)machine->value[TS_KEY_NOC_TOPOLOGY]);
    double instructions = busy[TS_UNIT_ISSUE] / TS_TICKS_PER_CYCLE *
                          machine->value[TS_KEY_SM_ISSUE] * TS_WARP_THREADS;
    outcome->core_joules +=
        instructions * machine->value[TS_KEY_POWER_VECTOR] +
        busy[TS_UNIT_SHARED] / machine->ticks_per_byte[TS_KEY_SHARED_BANDWIDTH] *
            machine->value[TS_KEY_POWER_SHARED] +
        (outcome->read_bytes + outcome->written_bytes) * machine->value[TS_KEY_POWER_L2];
    outcome->dram_joules =
        (outcome->dram_read_bytes + outcome->dram_write_bytes) * machine->value[TS_KEY_POWER_DRAM];
    for (int unit = 0; unit < TS_SM_UNITS; unit++)
        busy[unit] /= machine->sms;
}

tilesim_status ts_account_work(const ts_machine *machine, const ts_kernel *kernel,
                               const ts_node_work *work, ts_cost **costs, ts_outcome *outcome,
                               tilesim_error **error) {
    TS_TRY(ts_plan_costs(machine, kernel, costs, error));
    TS_NEW(kernel->arena, outcome->tallies, kernel->node_count);
    for (int i = 0; i < kernel->node_count; i++)
        ts_tally_from_work(kernel, i, work[i], &outcome->tallies[i]);
    ts_account(machine, kernel, *costs, outcome);
    return TILESIM_OK;
}

/* How far the busiest SM is above the mean, if all CTAs and all passes of a persistent loop take
 * alike. `*certain` says whether they do. */
static double imbalance(const ts_machine *machine, const ts_kernel *kernel,
                        const ts_node_work *work, bool *certain) {
    int places = kernel->occupancy.resident_clusters / kernel->occupancy.ctas_per_sm;
    double clusters = (double)kernel->ctas / kernel->cluster_ctas,
           most = ts_most_executions(kernel) - (double)kernel->ctas, all = 0;
    for (int i = 0; i < kernel->node_count; i++)
        all += work[i].executions;
    double waves = ceil(clusters / places) * machine->sms / (double)kernel->ctas;
    bool bounds_are_tight = true;
    *certain = all == most;
    for (int i = 1; i < kernel->loop_count; i++) {
        *certain &= !kernel->loops[i].take;
        bounds_are_tight &=
            !kernel->loops[i].take && (double)kernel->loops[i].bound->range.high -
                                              (double)kernel->loops[i].bound->range.low <=
                                          1;
    }
    return bounds_are_tight && all > 0.5 * most
               ? waves * most / all
               : machine->sms / fmin((double)kernel->ctas, machine->sms);
}

tilesim_status ts_bound_kernel(const ts_machine *machine, const ts_kernel *kernel,
                               double *least_ticks, double *likely_ticks, tilesim_error **error) {
    ts_node_work *work;
    ts_cost *costs;
    ts_outcome outcome = {0};
    TS_TRY(ts_count_work(kernel, &work, error));
    TS_TRY(ts_account_work(machine, kernel, work, &costs, &outcome, error));
    bool certain;
    double uneven = imbalance(machine, kernel, work, &certain);
    double spread = machine->sms / fmin((double)kernel->ctas, machine->sms), least = 0, likely = 0,
           sum = 0;
    for (int unit = 0; unit < TS_UNITS; unit++) {
        /* Only the arithmetic units see the same work in a clipped tile as in a whole one. */
        bool same_in_all = certain && unit > TS_UNIT_ISSUE && unit < TS_SUB_CORE_UNITS;
        least = fmax(least, outcome.busy_ticks[unit] * (unit >= TS_SM_UNITS ? 1
                                                        : same_in_all       ? uneven
                                                                            : spread));
        double guess = outcome.busy_ticks[unit] * (unit >= TS_SM_UNITS ? 1 : uneven);
        likely = fmax(likely, guess);
        sum += guess;
    }
    *least_ticks = machine->ticks[TS_KEY_LAUNCH_START] + least;
    /* Units overlap well but not perfectly, which also breaks ties towards less traffic. */
    *likely_ticks = machine->ticks[TS_KEY_LAUNCH_START] + likely + 0.1 * (sum - likely);
    return TILESIM_OK;
}
