#include "command.h"

static tilesim_status run(invocation *call) {
    const char *name = call->operands[0];
    if (name && call->all)
        return bad_usage("--all and a workload exclude each other; give one");
    TRY(!name && (call->all || call->json)
            ? tilesim_list(&call->report, &call->error)
            : tilesim_list_operations(name, &call->report, &call->error));
    return write_report(call, call->output);
}

const command list_command = {
    "list",
    "list [WORKLOAD] [OPTIONS]",
    "List the shipped GPUs, operations and models.\nWith a workload, list its parameters and the "
    "kernels under it.",
    " all json ",
    0,
    1,
    "  tilesim list\n  tilesim list gemm\n  tilesim list --all\n",
    run};
