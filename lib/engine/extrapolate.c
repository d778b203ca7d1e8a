/* From the sampled run to the whole. The exact count of the work is known, so it both corrects the
 * windows' estimate and shows when they missed something. */
#include "engine/sampling.h"

#include <math.h>

/* The share of all work that the windows may misplace between nodes. */
#define TOLERATED_MISMATCH 0.02

/* A node's work, in ticks of its busiest unit, on a scale that makes nodes comparable. */
static double load_of(const ts_machine *machine, const ts_node *node, const ts_cost *cost,
                      const ts_tally *tally) {
    double busiest = 0;
    for (int unit = 0; unit < TS_UNITS; unit++)
        busiest = fmax(busiest, cost->ticks[unit] * (unit < TS_SM_UNITS ? 1 : machine->sms));
    if (node->access)
        return busiest * tally->of[TS_TALLY_BYTES] +
               TS_TICKS_PER_CYCLE * tally->of[TS_TALLY_EXECUTIONS];
    return (busiest + cost->latency_ticks + 1) * tally->of[TS_TALLY_EXECUTIONS];
}

/* A first touch can happen only once to each byte. A sample sees too many or too few where its
 * windows cut across the tiles that CTAs share. */
static void settle_first_misses(const ts_machine *machine, const ts_kernel *kernel, int tensor,
                                ts_outcome *outcome) {
    double first = 0, missed = 0, read = 0, bytes = ts_tensor_bytes(&kernel->tensors[tensor]);
    for (int i = 0; i < kernel->node_count; i++)
        if (kernel->nodes[i].op == TS_LOAD && kernel->nodes[i].access->tensor == tensor) {
            first += outcome->tallies[i].of[TS_TALLY_FIRST_MISSED_BYTES];
            missed += outcome->tallies[i].of[TS_TALLY_MISSED_BYTES];
            read += outcome->tallies[i].of[TS_TALLY_BYTES];
        }
    bool stays = missed == first &&
                 2 * bytes * machine->value[TS_KEY_L2_PARTITIONS] < machine->value[TS_KEY_L2_SIZE];
    if (first < 0.6 * bytes || (first > 1.6 * bytes && !stays))
        return;
    double change = fmin(bytes, read - (missed - first)) / first - 1;
    for (int i = 0; i < kernel->node_count; i++)
        if (kernel->nodes[i].op == TS_LOAD && kernel->nodes[i].access->tensor == tensor)
            outcome->tallies[i].of[TS_TALLY_MISSED_BYTES] +=
                change * outcome->tallies[i].of[TS_TALLY_FIRST_MISSED_BYTES];
}

bool ts_extrapolate(const ts_machine *machine, const ts_kernel *kernel, const ts_cost *costs,
                    const ts_node_work *work, const ts_skipped *skipped, ts_outcome *outcome) {
    double total = 0, left = 0, estimated = 0, mismatch = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < kernel->node_count; i++) {
            const ts_node *node = &kernel->nodes[i];
            ts_tally whole = {{0}};
            ts_tally_from_work(kernel, i, work[i], &whole);
            double all = load_of(machine, node, &costs[i], &whole);
            double rest = all - load_of(machine, node, &costs[i], &outcome->tallies[i]);
            double guess = load_of(machine, node, &costs[i], &skipped->tallies[i]);
            if (pass == 0)
                total += all, left += rest, estimated += guess;
            else
                mismatch += fabs(rest - (estimated > 0 ? guess * left / estimated : 0));
        }
    double scale = estimated > 0 ? fmax(left, 0) / estimated : 1;
    for (int i = 0; i < kernel->node_count; i++) {
        ts_tally *tally = &outcome->tallies[i], whole = {{0}};
        const ts_tally *extra = &skipped->tallies[i];
        ts_tally_from_work(kernel, i, work[i], &whole);
        double byte_scale = extra->of[TS_TALLY_BYTES] > 0
                                ? fmax(whole.of[TS_TALLY_BYTES] - tally->of[TS_TALLY_BYTES], 0) /
                                      extra->of[TS_TALLY_BYTES]
                                : 0;
        for (int kind = 0; kind < TS_TALLIES; kind++)
            tally->of[kind] +=
                extra->of[kind] *
                (kind >= TS_TALLY_BYTES && kernel->nodes[i].access ? byte_scale : scale);
        ts_tally_from_work(kernel, i, work[i], tally);
    }
    for (int tensor = 0; tensor < kernel->tensor_count; tensor++)
        if (kernel->tensors[tensor].space == TS_GLOBAL && kernel->tensors[tensor].elements)
            settle_first_misses(machine, kernel, tensor, outcome);
    outcome->ticks = fmax(outcome->ticks + skipped->ticks * scale, skipped->longest_cluster_ticks);
    outcome->resident_ticks += skipped->resident_ticks * scale;
    return mismatch <= TOLERATED_MISMATCH * total;
}
