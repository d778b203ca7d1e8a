#include "fuzz/fuzz.h"

#include <string.h>
#include <tilesim/tilesim.h>

/* Some valid inputs are simply long work. */
static int is_long(void *polls) {
    return ++*(int *)polls > 12;
}

static tilesim_status run(const char *workload, const char *gpu, const tilesim_options *options,
                          tilesim_report **report, tilesim_error **error) {
    tilesim_arch *arch = NULL;
    tilesim_graph *graph = NULL;
    tilesim_result *result = NULL;
    char *dot = NULL;
    tilesim_status status = tilesim_graph_load(workload, &graph, error);
    status = status ? status : tilesim_arch_load(gpu, &arch, error);
    status = status ? status : tilesim_simulate(graph, arch, options, &result, error);
    status = status ? status : tilesim_result_report(result, TILESIM_DETAIL_SUMMARY, report, error);
    status = status ? status : tilesim_graph_write(graph, arch, options, &dot, error);
    tilesim_text_destroy(dot);
    tilesim_result_destroy(result);
    tilesim_graph_destroy(graph);
    tilesim_arch_destroy(arch);
    return status;
}

static tilesim_status read_model(const char *path, const tilesim_options *options,
                                 tilesim_report **report, tilesim_error **error) {
    tilesim_arch *arch;
    tilesim_status status = tilesim_arch_load("h100", &arch, error);
    status = status ? status : tilesim_llm(path, arch, options, report, error);
    tilesim_arch_destroy(arch);
    return status;
}

bool exercise_file(const char *path) {
    const char *extension = strrchr(path, '.');
    tilesim_options *options;
    tilesim_report *report = NULL;
    tilesim_error *error = NULL;
    char *text = NULL;
    int polls = 0;
    if (tilesim_options_create(&options, NULL) || tilesim_options_set(options, "jobs", "1", NULL))
        return false;
    tilesim_options_on_cancel(options, is_long, &polls);
    tilesim_status status =
        strcmp(extension, ".yaml") == 0 ? run("one_tile", path, options, &report, &error)
        : strcmp(extension, ".csv") == 0
            ? tilesim_validate((const char *const[]){path, NULL}, NULL, options, &report, &error)
        : strcmp(extension, ".json") == 0
            ? read_model(path, options, &report, &error)
            : run(path, "test/data/round.yaml", options, &report, &error);
    status = status ? status : tilesim_report_write(report, TILESIM_FORMAT_TEXT, &text, &error);
    bool explained = status == TILESIM_OK ? !error : *tilesim_error_message(error) != 0;
    tilesim_text_destroy(text);
    tilesim_error_destroy(error);
    tilesim_report_destroy(report);
    tilesim_options_destroy(options);
    return explained;
}
