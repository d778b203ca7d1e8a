#include "command.h"

#include <stdio.h>

static tilesim_status run(invocation *call) {
    TRY(load_arch(call));
    watch(call->options);
    TRY(tilesim_llm(call->operands[0], call->arch, call->options, &call->report, &call->error));
    TRY(write_report(call, call->output));
    if (tilesim_report_text(call->report, "reason"))
        fprintf(stderr, "tilesim: warning: %s\n", tilesim_report_text(call->report, "reason"));
    return TILESIM_OK;
}

const command llm_command = {
    "llm",
    "llm --arch ARCH MODEL [OPTIONS]",
    "Predict the latency, throughput and memory of serving a model.\nMODEL is a Hugging Face "
    "config.json, its folder, or a name from `tilesim list`.\n"
    "Sizes and --set take lists and ranges, as in `tilesim sweep`.",
    " arch set exact clock batch prompt generate tp dtype weights kv-dtype workload jobs json csv "
    "html "
    "output ",
    1,
    1,
    "  tilesim llm --arch h100 llama-3-8b --batch 8 --prompt 2048 --generate 256\n"
    "  tilesim llm --arch h100 llama-3-70b --dtype fp8 --tp 4 --batch '1..64*4' --html "
    "serving.html\n",
    run};
