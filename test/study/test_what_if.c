#include "support/support.h"

#include "model/machine.h"
#include <stdatomic.h>

static const tilesim_report *explained(const char *arch, const char *workload,
                                       const tilesim_options *options) {
    tilesim_graph *graph;
    tilesim_result *result;
    tilesim_report *report;
    ASSERT_OK(load_graph(workload, &graph, &error));
    ASSERT_OK(tilesim_simulate(keep_graph(graph), arch_of(arch), options, &result, &error));
    ASSERT_OK(tilesim_result_report(result, TILESIM_DETAIL_EXPLAIN, &report, &error));
    tilesim_result_destroy(result);
    return keep_report(report);
}

#define LOOP(node)                                                                                 \
    "digraph { grid=\"i < 4\"; cta_cluster=\"i = 2\"; warps=\"w = 16\"; subgraph { for=\"k < "     \
    "64\"; a [" node "] } }"
#define LOAD(via) LOOP("op=load, tile=\"64x64\", via=" via)
#define VECTOR(ops) LOOP("op=vector, tile=\"128x128\", ops=\"" ops "\"")

/* For each unit, a run that it holds back. */
static const char *const bound_by[TS_UNITS][2] = {
    [TS_UNIT_ISSUE] = {VECTOR("fma = 1"), "sm.issue_per_cycle=1"},
    [TS_UNIT_TENSOR] = {LOOP("op=mma, tile=\"256x256x64\""), "tensor.flops_per_cycle.bf16=512"},
    [TS_UNIT_FMA] = {VECTOR("fma = 1"), "vector.fma_per_cycle=16"},
    [TS_UNIT_ALU] = {VECTOR("max = 1"), "vector.alu_per_cycle=16"},
    [TS_UNIT_SFU] = {VECTOR("exp2 = 1"), ""},
    [TS_UNIT_FP64] = {LOOP("op=mma, via=fma, dtype=f64, tile=\"64x64x16\""),
                      "vector.fp64_per_cycle=8"},
    [TS_UNIT_SHARED] = {LOOP("op=copy, tile=\"64x64\""), ""},
    [TS_UNIT_TMEM] = {"digraph { tmem=\"t: f32[128, 128]\"; subgraph { for=\"k < 64\"; a "
                      "[op=vector, reads=t, ops=\"fma = 1\"] } }",
                      "tmem.size=256KiB tmem.bandwidth=16B/cycle"},
    [TS_UNIT_TMA] = {LOAD("tma"), "tma.bandwidth=8B/cycle"},
    [TS_UNIT_CP_ASYNC] = {LOAD("cp_async"), "cp_async.bandwidth=8B/cycle"},
    [TS_UNIT_PORT] = {LOAD("tma"), "port.bandwidth=8B/cycle"},
    [TS_UNIT_STORE_PORT] = {LOOP("op=store, tile=\"64x64\", via=tma"),
                            "port.store_bandwidth=8B/cycle"},
    [TS_UNIT_IN_FLIGHT] = {LOAD("tma"), "port.in_flight=4KiB"},
    [TS_UNIT_NOC] = {LOOP("op=copy, tile=\"64x64\", peer=\"1 - i % 2\""), "noc.bandwidth=4B/cycle"},
    [TS_UNIT_FABRIC] = {LOAD("tma"), "fabric.bandwidth=32B/cycle"},
    [TS_UNIT_L2] = {LOAD("tma"), "l2.bandwidth=32B/cycle"},
    [TS_UNIT_DRAM] = {LOAD("tma"), "dram.bandwidth=32GB/s"},
    [TS_UNIT_NVLINK] = {LOOP("op=store, tile=\"64x64\", via=tma, remote=true"), ""},
    [TS_UNIT_NETWORK] = {LOOP("op=store, tile=\"64x64\", via=tma, remote=network"),
                         "node.bandwidth=4GB/s"},
};

START_TEST(the_bottleneck_has_a_what_if) {
    ck_assert_msg(bound_by[_i][0], "no run is bound by %s", ts_units[_i].name);
    const tilesim_report *report = explained(ROUND, bound_by[_i][0], options_of(bound_by[_i][1]));
    ck_assert_str_eq(tilesim_report_text(report, "bottleneck"), ts_units[_i].name);
    const char *best = tilesim_report_text(report, "what_if/0/change");
    ASSERT_HAS(ts_keys[ts_units[_i].first_key].name,
               text_of("%.*s", (int)strcspn(best, " "), best));
    ck_assert_double_gt(number(report, "what_if/0/speedup"), 1.5);
}

typedef struct {
    atomic_int polls;
    int allowed;
} patience;

static int runs_out(void *context) {
    patience *self = context;
    return ++self->polls > self->allowed;
}

/* Returns how often the run asked whether to stop. */
static int simulate_with(const char *words, int allowed, tilesim_status expected) {
    patience own = {.allowed = allowed};
    tilesim_graph *graph;
    tilesim_result *result;
    tilesim_options *options = options_of(words);
    tilesim_options_on_cancel(options, runs_out, &own);
    ASSERT_OK(load_graph("one_tile", &graph, &error));
    ck_assert_int_eq(tilesim_simulate(keep_graph(graph), arch_of("h100"), options, &result, NULL),
                     expected);
    tilesim_result_destroy(result);
    return own.polls;
}

START_TEST(what_ifs_can_be_cancelled) {
    int plain = simulate_with("", 1000, TILESIM_OK);
    ck_assert_int_gt(simulate_with("--explain --jobs=1", 1000, TILESIM_OK), 5 * plain);
    ck_assert_int_le(simulate_with("--explain --jobs=1", plain + 2, TILESIM_CANCELLED), plain + 3);
}

START_TEST(what_ifs_are_the_same_whenever_they_run) {
    const char *size = "M=2048 N=2048 K=2048";
    ck_assert_str_eq(
        written(explained("h100", "gemm", options_of(text_of("%s --explain --jobs=3", size))),
                TILESIM_FORMAT_JSON),
        written(explained("h100", "gemm", options_of(text_of("%s --jobs=1", size))),
                TILESIM_FORMAT_JSON));
}

TESTS("what_if") {
    tcase_add_loop_test(tests, the_bottleneck_has_a_what_if, 0, TS_UNITS);
    tcase_add_test(tests, what_ifs_can_be_cancelled);
    tcase_add_test(tests, what_ifs_are_the_same_whenever_they_run);
}
