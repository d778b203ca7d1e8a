/* The way between an SM and global memory, by TMA, cp.async or plain accesses. */
#include "model/cost.h"

#include "model/dram.h"
#include <math.h>

enum {
    SECTOR_BYTES = 32,
    LINE_BYTES = 128,
    ADDRESS_INSTRUCTIONS = 2, /* beside each access: advancing its pointer, and its predicate */
    GATHER_INSTRUCTIONS = 4   /* more, to look its row up */
};

/* The bytes of a tile that lie next to each other in its tensor. */
static double run_bytes(const ts_kernel *kernel, const ts_node *node, bool by_rows) {
    const ts_access *access = node->access;
    double run = 1;
    for (int i = access->rank - 1; i >= 0; i--) {
        int64_t size =
            access->tensor >= 0 ? kernel->tensors[access->tensor].shape[i] : access->extent[i];
        run *= (double)TS_MAX(TS_MIN(access->extent[i], size), 1);
        if (access->extent[i] < size || by_rows)
            break;
    }
    return ts_bytes_of(node->dtype, run);
}

/* Bytes of request per byte of data: a short row costs whole sectors and a whole request. */
static double request_overhead(const ts_machine *machine, const ts_kernel *kernel,
                               const ts_node *node) {
    double run = run_bytes(kernel, node, node->access->gather);
    return fmax(ceil(run / SECTOR_BYTES) * SECTOR_BYTES, machine->value[TS_KEY_FABRIC_REQUEST]) /
           run;
}

static void add_leg(ts_route *route, ts_unit unit, int sms, double ticks_per_byte) {
    route->legs[route->leg_count++] = (ts_leg){unit, sms, ticks_per_byte};
}

/* The warps themselves issue an access for each 16 bytes of each thread. */
static void add_instructions(const ts_machine *machine, const ts_kernel *kernel,
                             const ts_node *node, ts_route *route, ts_cost *cost) {
    ts_cost per_byte = {0};
    double instructions =
        1 + ADDRESS_INSTRUCTIONS + (node->access->gather ? GATHER_INSTRUCTIONS : 0);
    ts_cost_add_instructions(machine, kernel->groups[node->group].warps,
                             instructions / TS_WARP_ACCESS_BYTES, &per_byte);
    add_leg(route, TS_UNIT_ISSUE, 1, per_byte.ticks[TS_UNIT_ISSUE]);
    /* Masked-off accesses are issued all the same, so this part is of the whole tile. */
    cost->issue_ticks = cost->least_ticks =
        per_byte.least_ticks *
        (ts_bytes_of(node->dtype, (double)node->rows * (double)node->columns) /
         ts_node_members(kernel, node));
}

void ts_cost_of_transfer(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                         ts_route *route, ts_cost *cost) {
    const ts_access *access = node->access;
    const double *per_byte = machine->ticks_per_byte, *ticks = machine->ticks;
    bool loads = node->op == TS_LOAD;
    int receivers = ts_node_multicast(kernel, node);
    double wire = request_overhead(machine, kernel, node);
    /* Plain accesses pass through L1, which is the same banks, and once more if they end there. */
    double passes = node->operand_space[0] == TS_SHARED && node->via == TS_DIRECT ? 2 : 1;
    if (loads && node->via != TS_DIRECT)
        passes = machine->value[TS_KEY_SHARED_FILL_COST];
    *route = (ts_route){.loads = loads, .receiver_stride = 1};
    for (int axis = 0; axis < access->multicast_axis; axis++)
        route->receiver_stride *= kernel->axes[axis].cluster;
    route->port_ticks_per_byte =
        wire * per_byte[loads ? TS_KEY_PORT_BANDWIDTH : TS_KEY_PORT_STORE_BANDWIDTH];
    add_leg(route, loads ? TS_UNIT_PORT : TS_UNIT_STORE_PORT, receivers,
            route->port_ticks_per_byte);
    add_leg(route, TS_UNIT_SHARED, receivers, passes * per_byte[TS_KEY_SHARED_BANDWIDTH]);
    add_leg(route, TS_UNIT_FABRIC, 1, wire * per_byte[TS_KEY_FABRIC_BANDWIDTH]);
    add_leg(route, TS_UNIT_L2, 1, (access->atomic ? 2 : 1) * per_byte[TS_KEY_L2_BANDWIDTH]);
    /* L2 fetches whole lines, so a shorter run costs DRAM no more than a line does. */
    route->miss_ticks_per_byte = ts_dram_make(machine).read_ticks *
                                 (1 + machine->value[TS_KEY_DRAM_RUN_OVERHEAD] /
                                          fmax(run_bytes(kernel, node, false), LINE_BYTES));
    cost->route = route;
    cost->latency_ticks = loads ? ticks[TS_KEY_L2_LATENCY] : 0;
    if (access->remote) {
        add_leg(route, TS_UNIT_NVLINK, 1,
                per_byte[TS_KEY_NVLINK_BANDWIDTH] /
                    fmax(machine->value[TS_KEY_NVLINK_EFFICIENCY], 0.01));
        cost->latency_ticks += (loads ? 2 : 1) * ticks[TS_KEY_NVLINK_LATENCY];
    }
    if (node->via == TS_TMA) {
        add_leg(route, TS_UNIT_TMA, 1, wire * per_byte[TS_KEY_TMA_BANDWIDTH]);
        cost->issue_ticks = ticks[TS_KEY_TMA_INTERVAL];
        cost->latency_ticks +=
            ticks[TS_KEY_TMA_LATENCY] +
            (access->multicast_axis >= 0 ? ticks[TS_KEY_NOC_MULTICAST_LATENCY] : 0);
    } else {
        add_instructions(machine, kernel, node, route, cost);
    }
    if (node->via == TS_CP_ASYNC) {
        add_leg(route, TS_UNIT_CP_ASYNC, 1, wire * per_byte[TS_KEY_CP_ASYNC]);
        cost->latency_ticks +=
            node->operand_space[0] == TS_SHARED ? ticks[TS_KEY_CP_ASYNC_LATENCY] : 0;
    }
    route->latency = ts_to_ticks(cost->latency_ticks);
}
