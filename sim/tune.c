#include "command.h"

static tilesim_status run(invocation *call) {
    TRY(load_workload(call));
    watch(call->options);
    if (call->from_name) {
        TRY(tilesim_arch_load(call->from_name, &call->from, &call->error));
        TRY(tilesim_port(call->graph, call->from, call->arch, call->options, &call->report,
                         &call->error));
    } else {
        TRY(tilesim_tune(call->graph, call->arch, call->options, &call->report, &call->error));
    }
    return write_report(call, call->output);
}

const command tune_command = {
    "tune",
    "tune --arch ARCH WORKLOAD [OPTIONS]",
    "Rank a workload's tunable choices.\nA parameter given with -D stays fixed.",
    RUN_FLAGS "from top no-prune jobs json csv html output ",
    1,
    1,
    "  tilesim tune --arch h100 gemm_hopper -D M=2048\n  tilesim tune --from a100 --arch h100 "
    "conv2d\n",
    run};
