#include "command.h"

static int print_line(void *context, const char *line) {
    end_progress();
    return tilesim_output_commit(context, line, NULL) != TILESIM_OK;
}

static tilesim_status run(invocation *call) {
    TRY(load_workload(call));
    TRY(tilesim_options_set(call->options, "output", call->output_path, &call->error));
    TRY(tilesim_options_set(call->options, "json", call->json ? "true" : NULL, &call->error));
    watch(call->options);
    TRY(tilesim_sweep(call->graph, call->arch, call->options, print_line, call->standard_output,
                      call->html ? &call->report : NULL, &call->error));
    return write_report(call, NULL);
}

const command sweep_command = {
    "sweep",
    "sweep --arch ARCH WORKLOAD [-D NAME=VALUES]... [--set KEY=VALUES]... [OPTIONS]",
    "Run a product of parameters and architecture keys.\nVALUES are lists and ranges: 1,2,4 or "
    "2..8 or 0..90+30 or 512..8192*2.\n"
    "It prints a line of CSV, or of JSON, for each point.",
    RUN_FLAGS "hold-choices resume shard jobs json csv html output ",
    1,
    1,
    "  tilesim sweep --arch h100 gemm -D M=1024,2048 -D 'K=512..8192*2'\n"
    "  tilesim sweep --arch h100 gemm --set l2.size=25MiB,50MiB --hold-choices -o l2.csv "
    "--resume\n",
    run};
