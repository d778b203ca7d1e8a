/* What one member's execution of a node asks of each unit. */
#ifndef TS_MODEL_COST_H
#define TS_MODEL_COST_H

#include "graph/kernel.h"
#include "model/machine.h"

enum { TS_WARP_ACCESS_BYTES = 16 * TS_WARP_THREADS, TS_MAX_LEGS = 8 };

/* One unit on a route. */
typedef struct {
    ts_unit unit;
    int sms; /* that each have this unit take the bytes: more than one for a multicast */
    double ticks_per_byte;
    bool is_behind_l1; /* and so spared by a hit there */
} ts_leg;

/* The units that a load's or a store's bytes cross. Booking and accounting both read this. */
typedef struct {
    ts_leg legs[TS_MAX_LEGS];
    int leg_count;
    int receiver_stride; /* between the ranks of a multicast */
    bool loads;
    bool may_hit_l1;
    double lines; /* that one wait for it covers */
    double tail;  /* how many times as long as one line the last of those waits */
    double port_ticks_per_byte;
    double miss_ticks_per_byte; /* of DRAM, for what L2 lacks */
    ts_ticks latency;
    ts_ticks acknowledgement; /* of earlier stores, which a fenced one first waits for */
} ts_route;

typedef struct {
    double ticks[TS_UNITS]; /* on chip: the time it takes of the whole SM's unit */
    const ts_route *route;  /* of a load or a store, in place of `ticks` */
    double least_ticks;     /* what its warps need with every unit to themselves */
    double issue_ticks;     /* for which an asynchronous operation holds its group */
    double latency_ticks;   /* after the last unit has served it */
    double stall_ticks;     /* more, for which it holds its group even if it is asynchronous */
    double flops;           /* executed, padding included */
} ts_cost;

/* One for each node, in `arena`. */
tilesim_status ts_costs_of(ts_arena *arena, const ts_machine *machine, const ts_kernel *kernel,
                           ts_cost **costs, tilesim_error **error);

void ts_cost_of_mma(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                    ts_cost *cost);
void ts_cost_of_vector(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                       ts_cost *cost);
void ts_cost_of_copy(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                     ts_cost *cost);
void ts_cost_of_transfer(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                         ts_route *route, ts_cost *cost);

/* Whether its tensor's rows start on 16 bytes, as TMA and the widest accesses need. */
bool ts_is_aligned(const ts_kernel *kernel, const ts_node *node);
/* Of a plain load: whether one CTA's place on an SM could ask for the same line twice. */
bool ts_may_hit_l1(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node);

/* From time on the whole SM's pipes to the time that these warps need to feed them. */
static inline double ts_warp_slowdown(const ts_machine *machine, int warps) {
    return TS_SUB_CORES / machine->value[TS_KEY_SM_WARP_EFFICIENCY] / warps;
}

/* Adds warp instructions, spread evenly over the member's warps. */
void ts_cost_add_instructions(const ts_machine *machine, int warps, double instructions,
                              ts_cost *cost);

/* Whether the node runs on its own warps' sub-cores, and not on an engine of the whole SM. */
static inline bool ts_uses_own_sub_cores(const ts_node *node) {
    return ts_has_tile(node) && node->via != TS_TMA && node->via != TS_TCGEN05;
}

#endif
