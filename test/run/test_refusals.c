/* What a search says when none of its choices can run. */
#include "support/support.h"

static const char *const causes[][4] = {
    {"h100", "gemm", "epilogue=gelu", "epilogue"},
    {"h100", "gemm", "dtype=fp4", "fp4, which the tensor cores of H100 SXM5 lack"},
    {"a100", "linear_fp8", "M=1", "fp8, which the tensor cores of A100 SXM4 80GB lack"},
    {"h100", "rmsnorm", "rows=0", "rows is 0; give a number of 1 or more"},
    {"h100", "stencil", "FUSED=0", "FUSED is 0"},
    /* Most choices break the first rule, and the one that does not shows the cause. */
    {"h100",
     "digraph { params=\"T of 1..9\"; require=\"T > 8 else sorted out\n T < 0 else the cause\"; "
     "a [op=delay, cycles=1] }",
     "", "the cause"},
    /* The first choices do not fit, each by its own amount. */
    {"a100",
     "digraph { params=\"S of 400000|300000|2|1\"; shared=\"s: int8[S]\"; grid=\"c < "
     "resident_clusters\"; a [op=load, via=tma, tile=8] }",
     "", "needs TMA"}};

START_TEST(the_true_cause_is_given) {
    char *message = (char *)text_of(
        "%s", failure_of(causes[_i][0], causes[_i][1], causes[_i][2], TILESIM_DOES_NOT_FIT));
    message[strcspn(message, "\n")] = 0;
    ASSERT_HAS(message, causes[_i][3]);
}

/* Only the launch that is given the value can refuse it, so the other's getting further is no sign.
 */
START_TEST(another_launch_does_not_hide_the_cause) {
    const char *kernel = temporary_file(
        "kernel.dot", "digraph { params=\"S = 1; mode = 0\"; require=\"mode == 0 else the cause\"; "
                      "shared=\"s: int8[S]\"; a [op=delay, cycles=1] }");
    const char *library = file_beside(
        kernel, "library.dot",
        "digraph { params=\"T of 1..20\"; require=\"T > 16 else sorted out\"; node [op=launch, "
        "workload=kernel]\n a [when=\"T < 19\", with=\"S = 100000 * T\"]\n"
        "b [when=\"T >= 19\", with=\"mode = 1\"] }");
    const char *message = failure_of("h100", library, "", TILESIM_DOES_NOT_FIT);
    ASSERT_HAS(message, "the cause");
    ASSERT_HAS(message, "none of the 20 choices");
}

START_TEST(tuning_gives_the_true_cause) {
    tilesim_graph *graph;
    tilesim_report *report;
    tilesim_error *refusal = NULL;
    ASSERT_OK(load_graph("digraph { params=\"T = 1 of 1..9\"; require=\"T > 8 else sorted out\"; "
                         "a [op=load, via=tma, tile=8] }",
                         &graph, &error));
    ck_assert_int_eq(tilesim_tune(keep_graph(graph), arch_of("a100"), NULL, &report, &refusal),
                     TILESIM_DOES_NOT_FIT);
    ASSERT_HAS(keep_message(refusal), "needs TMA");
}

TESTS("refusals") {
    tcase_add_test(tests, tuning_gives_the_true_cause);
    tcase_add_loop_test(tests, the_true_cause_is_given, 0, COUNT(causes));
    tcase_add_test(tests, another_launch_does_not_hide_the_cause);
}
