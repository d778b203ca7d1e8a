#include "command.h"

static tilesim_status run(invocation *call) {
    call->arch_name = call->arch_name ? call->arch_name : "h100";
    TRY(load_workload(call));
    TRY(tilesim_locality(call->graph, call->arch, call->options, &call->report, &call->error));
    return write_report(call, call->output);
}

const command locality_command = {
    "locality",
    "locality WORKLOAD|NEST.loop [OPTIONS]",
    "Give reuse histograms, the miss curve and the data-movement distance.\nThe GPU, h100 by "
    "default, sets how many CTAs a wave has.",
    " arch define set order block symbolic json csv html output ",
    1,
    1,
    "  tilesim locality gemm_hopper --order waves --html locality.html\n"
    "  tilesim locality traces/loops/matmul.loop --symbolic\n",
    run};
