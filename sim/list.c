#include "command.h"

static tilesim_status run(invocation *call) {
    TRY(tilesim_list(&call->report, &call->error));
    return write_report(call, call->output);
}

const command list_command = {"list",
                              "list [OPTIONS]",
                              "List the shipped GPUs, workloads and models.",
                              " json ",
                              0,
                              0,
                              "  tilesim list\n",
                              run};
