/* tune and sweep. */
#include "support/support.h"

#include <unistd.h>

#define SMALL "M=1024 N=1024 K=512"

START_TEST(pruning_finds_the_same_best) {
    const char *workload = _i ? "triton_matmul" : "gemm_hopper",
               *size = _i ? "M=512 N=512 K=256 STAGES=3" : "M=4096 N=2048 K=512";
    const tilesim_report *pruned =
        report_of(tilesim_tune, "h100", workload, text_of("%s --top=1", size));
    const tilesim_report *full =
        report_of(tilesim_tune, "h100", workload, text_of("%s --no-prune --top=1000", size));
    ck_assert_double_gt(number(pruned, "pruned"), 0);
    ck_assert_double_eq(number(pruned, "ranking/0/time_us"), number(full, "ranking/0/time_us"));
    for (int i = 0; i < (int)number(full, "ranking"); i++)
        ck_assert_double_le(number(full, text_of("ranking/%d/bound_us", i)),
                            number(full, text_of("ranking/%d/time_us", i)));
}

START_TEST(tune_says_what_it_dropped) {
    const tilesim_report *one = report_of(tilesim_tune, "h100", "gemm_hopper", SMALL " --jobs=1");
    ck_assert_str_eq(written(one, TILESIM_FORMAT_TEXT),
                     written(report_of(tilesim_tune, "h100", "gemm_hopper", SMALL " --jobs=3"),
                             TILESIM_FORMAT_TEXT));
    ASSERT_HAS(written(one, TILESIM_FORMAT_TEXT), "7 dropped: breaks a `require`");
    ASSERT_HAS(written(one, TILESIM_FORMAT_TEXT), "too much shared memory");
    ASSERT_HAS(written(one, TILESIM_FORMAT_CSV), "BM,BN,STAGES,rank,time_us");
}

START_TEST(open_parameters_take_the_fastest) {
    ck_assert_double_eq(
        number(run(ROUND,
                   "digraph { params=\"X of 1..7+2\"; a [op=delay, cycles=\"10 + abs(X - 5)\"] }",
                   ""),
               "params/X"),
        5);
}

/* Latency, which the search's first guess leaves out, decides between these. */
START_TEST(a_run_takes_the_protocol_that_tune_does) {
    const char *size = text_of("bytes=%d", 1024 << 4 * _i),
               *graph = "digraph { params=\"bytes; protocol of ll|ll128|simple\"; "
                        "a [op=launch, workload=allreduce_ring, with=\"bytes; protocol\"] }";
    ck_assert_double_eq(number(run("a100", graph, size), "time_us"),
                        number(report_of(tilesim_tune, "a100", graph, size), "ranking/0/time_us"));
}

START_TEST(porting_says_which_wins) {
    tilesim_graph *graph;
    tilesim_report *report;
    ASSERT_OK(load_graph("digraph { params=\"S of 100000|200000\"; shared=\"s: int8[S]\"; a "
                         "[op=delay, cycles=\"300000 - S\"] }",
                         &graph, &error));
    ASSERT_OK(tilesim_port(keep_graph(graph), arch_of(_i ? "h100" : "a100"),
                           arch_of(_i ? "a100" : "h100"), NULL, &report, &error));
    ASSERT_HAS(written(keep_report(report), TILESIM_FORMAT_TEXT),
               _i ? "cannot run" : "Searching again wins");
}

static tilesim_status sweep(const tilesim_graph *graph, const tilesim_arch *arch,
                            const tilesim_options *options, tilesim_report **report,
                            tilesim_error **error) {
    return tilesim_sweep(graph, arch, options, NULL, NULL, report, error);
}

static const char *swept(const char *words) {
    const char *path = temporary_file("rows.csv", "");
    report_of(sweep, "h100", "gemm_hopper", text_of("%s --output=%s", words, path));
    return content_of(path);
}

#define POINTS "M=256 N=256 K=64..512*2 STAGES=2,9 l2.size=25MiB..50MiB+25"

START_TEST(sweep_has_a_row_for_each_point) {
    const tilesim_report *report = report_of(sweep, "h100", "gemm_hopper", POINTS);
    ck_assert_double_eq(number(report, "rows"), 16);
    ck_assert_str_eq(tilesim_report_text(report, "rows/1/l2.size"), "50MiB");
    ASSERT_HAS(tilesim_report_text(report, "rows/2/reason"), "shared memory");
    ck_assert_double_eq(
        number(report, "rows/12/cycles"),
        cycles_of("h100", "gemm_hopper", "M=256 N=256 K=512 STAGES=2 l2.size=25MiB"));
    ck_assert_double_eq_tol(number(report, "rows/12/speedup"),
                            number(report, "rows/0/time_us") / number(report, "rows/12/time_us"),
                            1e-12);
    ck_assert_str_eq(swept(POINTS " --jobs=1"), swept(POINTS " --jobs=4"));
    ASSERT_HAS(swept(POINTS " --json"), "{\"point\":15,");
}

START_TEST(choices_can_be_held) {
    const char *graph =
        "digraph { params=\"N = 1; X of 1|2\"; a [op=delay, cycles=\"10 + abs(X - N)\"] }";
    ck_assert_double_eq(number(report_of(sweep, ROUND, graph, "N=1,2"), "rows/1/cycles"), 10);
    ck_assert_double_eq(
        number(report_of(sweep, ROUND, graph, "N=1,2 --hold-choices"), "rows/1/cycles"), 11);
}

START_TEST(shards_make_the_whole) {
    const char *whole = swept(POINTS " --json");
    size_t length = 0;
    for (int shard = 0; shard < 3; shard++) {
        char *rest, *part = (char *)swept(text_of(POINTS " --json --shard=%d/3", shard));
        length += strlen(part);
        for (char *line = strtok_r(part, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            ASSERT_HAS(whole, line);
    }
    ck_assert_uint_eq(length, strlen(whole));
}

static int64_t progress_made;
static void note_progress(void *context, int64_t done, int64_t total) {
    ck_assert(!context && total == 16);
    progress_made = done;
}
static int after_five(void *context) {
    return !context && progress_made >= 5;
}

START_TEST(cancel_keeps_rows_and_resume_goes_on) {
    const char *whole = swept(POINTS), *path = temporary_file("rows.csv", "");
    tilesim_graph *graph;
    tilesim_options *options = options_of(text_of(POINTS " --jobs=1 --output=%s", path));
    tilesim_options_on_progress(options, note_progress, NULL);
    tilesim_options_on_cancel(options, after_five, NULL);
    ASSERT_OK(load_graph("gemm_hopper", &graph, &error));
    ck_assert_int_eq(
        tilesim_sweep(keep_graph(graph), arch_of("h100"), options, NULL, NULL, NULL, NULL),
        TILESIM_CANCELLED);
    ASSERT_HAS(content_of(path), "\n4,256");
    ck_assert_ptr_null(strstr(content_of(path), "\n5,256"));
    ck_assert_int_eq(truncate(path, (off_t)strlen(content_of(path)) - 9), 0);
    ck_assert_int_eq(
        tilesim_sweep(graph, arch_of("h200"),
                      options_of(text_of(POINTS " --resume --clock=900 --output=%s", path)), NULL,
                      NULL, NULL, NULL),
        TILESIM_BAD_INPUT);
    report_of(sweep, "h100", "gemm_hopper", text_of(POINTS " --resume --output=%s", path));
    ck_assert_str_eq(content_of(path), whole);
}

static const char *const bad_sweeps[] = {"K=8..1",      "K=1..8*1", "K=0..8*2", "K=1..8+0",
                                         "K=1,,2",      "K=a..b",   "Q=1,2",    "l2.size=1parsec",
                                         "--shard=5/2", "--resume"};

START_TEST(bad_sweeps_are_refused) {
    tilesim_graph *graph;
    ASSERT_OK(load_graph("gemm_hopper", &graph, &error));
    ck_assert_int_eq(tilesim_sweep(keep_graph(graph), arch_of("h100"), options_of(bad_sweeps[_i]),
                                   NULL, NULL, NULL, NULL),
                     TILESIM_BAD_INPUT);
}

START_TEST(empty_spaces_are_refused) {
    tilesim_graph *graph;
    tilesim_report *report;
    tilesim_error *error = NULL;
    ck_assert(!load_graph(_i ? "gemm_hopper" : "one_tile", &graph, NULL));
    ck_assert(tilesim_tune(keep_graph(graph), arch_of("a100"), NULL, &report, &error));
    const char *message = keep_message(error);
    ASSERT_HAS(message, "empty");
}

TESTS("search") {
    tcase_add_loop_test(tests, pruning_finds_the_same_best, 0, 2);
    tcase_add_test(tests, tune_says_what_it_dropped);
    tcase_add_test(tests, open_parameters_take_the_fastest);
    tcase_add_loop_test(tests, a_run_takes_the_protocol_that_tune_does, 0, 5);
    tcase_add_loop_test(tests, porting_says_which_wins, 0, 2);
    tcase_add_test(tests, sweep_has_a_row_for_each_point);
    tcase_add_test(tests, choices_can_be_held);
    tcase_add_test(tests, shards_make_the_whole);
    tcase_add_test(tests, cancel_keeps_rows_and_resume_goes_on);
    tcase_add_loop_test(tests, bad_sweeps_are_refused, 0, COUNT(bad_sweeps));
    tcase_add_loop_test(tests, empty_spaces_are_refused, 0, 2);
}
