#include "model/cost.h"

void ts_cost_add_instructions(const ts_machine *machine, int warps, double instructions,
                              ts_cost *cost) {
    cost->ticks[TS_UNIT_ISSUE] +=
        instructions * TS_TICKS_PER_CYCLE / machine->value[TS_KEY_SM_ISSUE];
    cost->least_ticks += instructions * TS_TICKS_PER_CYCLE / machine->value[TS_KEY_SM_ISSUE] *
                         ts_warp_slowdown(machine, warps);
}

static bool touches_registers(const ts_kernel *kernel, const ts_references *references) {
    for (int i = 0; i < references->count; i++)
        if (kernel->tensors[references->items[i].tensor].space == TS_REGISTERS)
            return true;
    return false;
}

static void cost_on_chip(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                         ts_cost *cost) {
    cost->latency_ticks = (double)node->delay_cycles * TS_TICKS_PER_CYCLE;
    if (node->op == TS_MMA)
        ts_cost_of_mma(machine, kernel, node, cost);
    else if (node->op == TS_COPY)
        ts_cost_of_copy(machine, kernel, node, cost);
    else if (node->price)
        ts_cost_of_vector(machine, kernel, node, cost);
    else if (node->op == TS_BARRIER && !node->hidden)
        cost->latency_ticks = kernel->group_count == 1 && kernel->groups->members == 1
                                  ? machine->ticks[TS_KEY_SM_SIGNAL_LATENCY]
                                  : 0;

    /* What does not fit in registers goes out through L1 and comes back at each use. */
    const ts_group *group = &kernel->groups[node->group];
    if (group->spilled_bytes && (touches_registers(kernel, &node->syntax->reads) ||
                                 touches_registers(kernel, &node->syntax->writes))) {
        double bytes = 2 * (double)group->spilled_bytes;
        cost->ticks[TS_UNIT_SHARED] += bytes * machine->ticks_per_byte[TS_KEY_SHARED_BANDWIDTH];
        cost->latency_ticks += bytes * machine->ticks_per_byte[TS_KEY_SHARED_BANDWIDTH];
        ts_cost_add_instructions(machine, group->warps, bytes / (4 * TS_WARP_THREADS), cost);
    }
}

tilesim_status ts_costs_of(ts_arena *arena, const ts_machine *machine, const ts_kernel *kernel,
                           ts_cost **costs, tilesim_error **error) {
    TS_NEW(arena, *costs, kernel->node_count);
    for (int i = 0; i < kernel->node_count; i++) {
        ts_route *route;
        if (!kernel->nodes[i].access) {
            cost_on_chip(machine, kernel, &kernel->nodes[i], &(*costs)[i]);
            continue;
        }
        TS_NEW(arena, route, 1);
        ts_cost_of_transfer(machine, kernel, &kernel->nodes[i], route, &(*costs)[i]);
    }
    return TILESIM_OK;
}
