#include "command.h"

static tilesim_status run(invocation *call) {
    TRY(load_workload(call));
    TRY(tilesim_graph_write(call->graph, call->arch, call->options, &call->text, &call->error));
    return commit_text(call, call->output);
}

const command graph_command = {
    "graph",
    "graph --arch ARCH WORKLOAD [OPTIONS]",
    "Print the completed graph, with its derived edges.\nThe output runs again with the same "
    "result, and Graphviz draws it.",
    " arch define set unroll graphml output ",
    1,
    1,
    "  tilesim graph --arch h100 gemm_hopper -o completed.dot\n  tilesim graph --arch h100 "
    "gemm_hopper -D K=256 --unroll --graphml\n",
    run};
