/* Moving tiles: on chip, and between the SM and global memory by TMA, cp.async or plain accesses.
 */
#include "model/cost.h"

#include "model/dram.h"
#include <math.h>

enum {
    SECTOR_BYTES = 32,
    LINE_BYTES = 128,
    WARP_ACCESS_BYTES = 16 * TS_WARP_THREADS,
    ADDRESS_INSTRUCTIONS = 2, /* beside each access: advancing its pointer, and its predicate */
    GATHER_INSTRUCTIONS = 4   /* more, to look its row up */
};

void ts_cost_of_copy(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                     ts_cost *cost) {
    int members = ts_node_members(kernel, node);
    double bytes = ts_bytes_of(node->dtype, (double)node->rows * (double)node->columns) / members;
    double shared_bytes = node->space_bytes[TS_SHARED] / members;
    cost->ticks[TS_UNIT_SHARED] = shared_bytes * machine->ticks_per_byte[TS_KEY_SHARED_BANDWIDTH];
    cost->ticks[TS_UNIT_TMEM] =
        node->space_bytes[TS_TMEM] / members * machine->ticks_per_byte[TS_KEY_TMEM_BANDWIDTH];
    cost->ticks[TS_UNIT_NOC] =
        node->peer ? bytes * machine->ticks_per_byte[TS_KEY_NOC_BANDWIDTH] : 0;
    cost->latency_ticks = machine->ticks[TS_KEY_SHARED_LATENCY];
    if (node->via == TS_TMA) {
        cost->ticks[TS_UNIT_TMA] = bytes * machine->ticks_per_byte[TS_KEY_TMA_BANDWIDTH];
        cost->issue_ticks = machine->ticks[TS_KEY_TMA_INTERVAL];
        cost->latency_ticks += machine->ticks[TS_KEY_TMA_LATENCY];
    } else {
        ts_cost_add_instructions(machine, kernel->groups[node->group].warps,
                                 fmax(bytes, shared_bytes) / WARP_ACCESS_BYTES, cost);
    }
}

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

void ts_cost_of_transfer(const ts_machine *machine, const ts_kernel *kernel, const ts_node *node,
                         ts_cost *cost) {
    const ts_access *access = node->access;
    bool loads = node->op == TS_LOAD;
    double wire = request_overhead(machine, kernel, node);
    /* Plain accesses pass through L1, which is the same banks, and once more if they end there. */
    double passes = node->operand_space[0] == TS_SHARED && node->via == TS_DIRECT ? 2 : 1;
    if (loads && node->via != TS_DIRECT)
        passes = machine->value[TS_KEY_SHARED_FILL_COST];
    cost->ticks[TS_UNIT_SHARED] = passes * machine->ticks_per_byte[TS_KEY_SHARED_BANDWIDTH];
    cost->ticks[loads ? TS_UNIT_PORT : TS_UNIT_STORE_PORT] =
        wire * machine->ticks_per_byte[loads ? TS_KEY_PORT_BANDWIDTH : TS_KEY_PORT_STORE_BANDWIDTH];
    cost->ticks[TS_UNIT_FABRIC] = wire * machine->ticks_per_byte[TS_KEY_FABRIC_BANDWIDTH];
    cost->ticks[TS_UNIT_L2] =
        (access->atomic ? 2 : 1) * machine->ticks_per_byte[TS_KEY_L2_BANDWIDTH];
    /* L2 fetches whole lines, so a shorter run costs DRAM no more than a line does. */
    cost->miss_ticks = ts_dram_make(machine).read_ticks *
                       (1 + machine->value[TS_KEY_DRAM_RUN_OVERHEAD] /
                                fmax(run_bytes(kernel, node, false), LINE_BYTES));
    cost->latency_ticks = loads ? machine->ticks[TS_KEY_L2_LATENCY] : 0;
    if (access->remote) {
        cost->ticks[TS_UNIT_NVLINK] = machine->ticks_per_byte[TS_KEY_NVLINK_BANDWIDTH] /
                                      fmax(machine->value[TS_KEY_NVLINK_EFFICIENCY], 0.01);
        cost->latency_ticks += (loads ? 2 : 1) * machine->ticks[TS_KEY_NVLINK_LATENCY];
    }
    if (node->via == TS_TMA) {
        cost->ticks[TS_UNIT_TMA] = wire * machine->ticks_per_byte[TS_KEY_TMA_BANDWIDTH];
        cost->issue_ticks = machine->ticks[TS_KEY_TMA_INTERVAL];
        cost->latency_ticks +=
            machine->ticks[TS_KEY_TMA_LATENCY] +
            (access->multicast_axis >= 0 ? machine->ticks[TS_KEY_NOC_MULTICAST_LATENCY] : 0);
        return;
    }
    if (node->via == TS_CP_ASYNC) {
        cost->ticks[TS_UNIT_CP_ASYNC] = wire * machine->ticks_per_byte[TS_KEY_CP_ASYNC];
        cost->latency_ticks +=
            node->operand_space[0] == TS_SHARED ? machine->ticks[TS_KEY_CP_ASYNC_LATENCY] : 0;
    }
    double instructions = 1 + ADDRESS_INSTRUCTIONS + (access->gather ? GATHER_INSTRUCTIONS : 0);
    ts_cost_add_instructions(machine, kernel->groups[node->group].warps,
                             instructions / WARP_ACCESS_BYTES, cost);
    /* Masked-off accesses are issued all the same, so this part is of the whole tile. */
    cost->least_ticks *= ts_bytes_of(node->dtype, (double)node->rows * (double)node->columns) /
                         ts_node_members(kernel, node);
    cost->issue_ticks = cost->least_ticks;
}
