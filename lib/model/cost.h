/* What one member's execution of a node asks of each unit. */
#ifndef TS_MODEL_COST_H
#define TS_MODEL_COST_H

#include "graph/kernel.h"
#include "model/machine.h"

typedef struct {
    /* The time it takes of the whole SM's unit, or the GPU's. For a load or a store: per byte that
     * the member moves, and without the part that depends on what L2 holds. */
    double ticks[TS_UNITS];
    double least_ticks;   /* what its warps need with every unit to themselves */
    double issue_ticks;   /* for which an asynchronous operation holds its group */
    double latency_ticks; /* after the last unit has served it */
    double miss_ticks;    /* of DRAM, for each byte that L2 lacks */
    double flops;         /* executed, padding included */
} ts_cost;

void ts_cost_of_mma(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                    ts_cost *cost);
void ts_cost_of_vector(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                       ts_cost *cost);
void ts_cost_of_copy(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                     ts_cost *cost);
void ts_cost_of_transfer(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                         ts_cost *cost);
void ts_cost_of(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                ts_cost *cost);

/* From time on the whole SM's pipes to the time that these warps need to feed them. */
static inline double ts_warp_slowdown(const ts_machine *machine, int warps) {
    return TS_SUB_CORES / machine->value[TS_KEY_SM_WARP_EFFICIENCY] / warps;
}

/* Adds warp instructions, spread evenly over the member's warps. */
void ts_cost_add_instructions(const ts_machine *machine, int warps, double instructions,
                              ts_cost *cost);

/* Whether the node runs on its own warps' sub-cores, and not on an engine of the whole SM. */
static inline bool ts_uses_own_sub_cores(const ts_node *node) {
    return node->op != TS_BARRIER && node->op != TS_DELAY && node->via != TS_TMA &&
           node->via != TS_TCGEN05;
}

#endif
