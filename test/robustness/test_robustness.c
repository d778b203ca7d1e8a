/* Failed allocations, and the fuzzers' findings. */
#include "fuzz/fuzz.h"
#include "support/support.h"

#include <glob.h>

enum { STUDIES = 12 };

static tilesim_status run_with_reports(const tilesim_graph *graph, const tilesim_arch *arch,
                                       const tilesim_options *options, tilesim_report **report,
                                       tilesim_error **error) {
    tilesim_result *result;
    char *trace = NULL, *dot = NULL, *yaml = NULL;
    tilesim_status status = tilesim_simulate(graph, arch, options, &result, error);
    status =
        status ? status : tilesim_result_report(result, TILESIM_DETAIL_TIMELINE, report, error);
    status = status ? status : tilesim_result_trace(result, 0, &trace, error);
    status = status ? status : tilesim_graph_write(graph, arch, options, &dot, error);
    status = status ? status : tilesim_arch_write(arch, &yaml, error);
    tilesim_text_destroy(trace);
    tilesim_text_destroy(dot);
    tilesim_text_destroy(yaml);
    tilesim_result_destroy(result);
    return status;
}

static tilesim_status run_study(int which, const tilesim_graph *graph, const tilesim_arch *arch,
                                const tilesim_options *options, tilesim_report **report,
                                tilesim_error **error) {
    static const char *const tables[] = {"test/data/format_1/table.csv", NULL},
                             *const keys[] = {"launch.start=0ns..1us", NULL};
    switch (which) {
    case 2:
        return tilesim_tune(graph, arch, options, report, error);
    case 3:
        return tilesim_sweep(graph, arch, options, NULL, NULL, report, error);
    case 4:
        return tilesim_count(graph, arch, options, report, error);
    case 5:
        return tilesim_locality(graph, arch, options, report, error);
    case 6:
        return tilesim_validate(tables, NULL, options, report, error);
    case 7:
        return tilesim_calibrate(tables, ROUND, keys, options, report, error);
    case 8:
        return tilesim_compare("test/data/samples_a.csv", "test/data/samples_b.csv", options,
                               report, error);
    case 9:
        return tilesim_map("gasket", NULL, options, report, error);
    default:
        return run_with_reports(graph, arch, options, report, error);
    }
}

START_TEST(each_allocation_may_fail) {
    static const char *const settings[STUDIES][2] = {
        {"gemm_hopper", "M=64 N=64 K=64 tmem.size=1KiB"},
        {"two_layers", "tokens=8 hidden=64 inter=64"},
        {"gemm_hopper", "M=64 N=64 K=64 BM=128 BN=256"},
        {"gemm_hopper", "M=64 N=64 K=64,128 STAGES=2,9"},
        {"one_tile", ""},
        {"traces/loops/matmul.loop", "n=2"},
        {"one_tile", ""},
        {"one_tile", "--passes=1"},
        {"one_tile", ""},
        {"one_tile", "--side=2 --check=L%2,L/2"},
        {"gemm_hopper", "M=64 N=64 K=64 --unroll"},
        {"test/data/notation.dot", ""}};
    const tilesim_options *options = options_of(text_of("%s --jobs=1", settings[_i][1]));
    long count = 0;
    for (bool failed = true; failed;) {
        tilesim_arch *arch = NULL;
        tilesim_graph *graph = NULL;
        tilesim_report *report = NULL;
        tilesim_error *error = NULL;
        char *text = NULL;
        fail_allocation(++count);
        tilesim_status status = tilesim_arch_load(ROUND, &arch, &error);
        status = status ? status : tilesim_graph_load(settings[_i][0], &graph, &error);
        status = status ? status : run_study(_i, graph, arch, options, &report, &error);
        status = status ? status
                        : tilesim_report_write(report,
                                               count % 2 ? TILESIM_FORMAT_TEXT : TILESIM_FORMAT_CSV,
                                               &text, &error);
        failed = fail_allocation(0);
        ck_assert_msg(status == TILESIM_OK || (failed && status == TILESIM_NO_MEMORY),
                      "allocation %ld: %s", count, tilesim_error_message(error));
        tilesim_text_destroy(text);
        tilesim_error_destroy(error);
        tilesim_report_destroy(report);
        tilesim_graph_destroy(graph);
        tilesim_arch_destroy(arch);
    }
    ck_assert_int_gt(count, 20);
}

START_TEST(findings_stay_fixed) {
    glob_t found;
    ck_assert_int_eq(glob("test/fuzz/findings/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        ck_assert_msg(exercise_file(found.gl_pathv[i]), "%s", found.gl_pathv[i]);
    globfree(&found);
}

TESTS("robustness") {
    tcase_add_loop_test(tests, each_allocation_may_fail, 0, STUDIES);
    tcase_add_test(tests, findings_stay_fixed);
}
