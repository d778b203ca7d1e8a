#include "command.h"

static tilesim_status run(invocation *call) {
    call->arch_name = call->arch_name ? call->arch_name : "h100";
    TRY(load_workload(call));
    TRY(tilesim_count(call->graph, call->arch, call->options, &call->report, &call->error));
    return write_report(call, call->output);
}

const command count_command = {"count",
                               "count WORKLOAD [OPTIONS]",
                               "Count FLOPs and bytes from the graph alone.\nThe GPU, h100 by "
                               "default, sets the instruction shapes and the prices of functions.",
                               " arch define set json csv output ",
                               1,
                               1,
                               "  tilesim count gemm_hopper -D M=129 -D N=257 -D K=65\n",
                               run};
