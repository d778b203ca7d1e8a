#include "graph/graph.h"
#include "support/support.h"

static const char *const derived[][2] = {
    {"gemm_hopper", "load_a -> mma [kind=data, color"},
    {"gemm_hopper", "mma -> load_b [kind=order, distance=4"},
    {"gemm_hopper", "mma -> mma [kind=data, wait=issue, distance=1"},
    {"gemm_pingpong", "store -> mma [kind=order, distance=2"},
    {"gemm_pingpong", "mma -> load_b [kind=order, distance=6, across=r"},
    {"attention_causal", "pv -> rescale [kind=data, distance=1"},
    {"attention_causal", "qk -> load_q [kind=order, distance=1"},
    /* Two writers on a ring of three: each takes the slot that the other left. */
    {"digraph { shared=\"r: int8[8] * 3\"; subgraph { for=\"j < 9\"; node [op=copy]; k [writes=r]; "
     "qk [reads=r]; v [writes=r]; pv [reads=r] } }",
     "pv -> k [kind=order, distance=2"},
    {"digraph { shared=\"r: int8[8] * 3\"; subgraph { for=\"j < 9\"; node [op=copy]; k [writes=r]; "
     "qk [reads=r]; v [writes=r]; pv [reads=r] } }",
     "qk -> v [kind=order, distance=1"}};

START_TEST(edges_follow_from_buffers) {
    ASSERT_HAS(completed("h100", derived[_i][0], ""), derived[_i][1]);
}

START_TEST(derived_edges_can_be_turned_off) {
    const char *graph = "digraph { derive_edges=%s; shared=\"s: int8[8]\"; node [op=copy]; "
                        "w [by=a, writes=s]; r [by=b, reads=s] }";
    ASSERT_HAS(completed("h100", text_of(graph, "true"), ""), "w -> r");
    ck_assert_ptr_null(strstr(completed("h100", text_of(graph, "false"), ""), "w -> r"));
}

START_TEST(a_compiler_may_state_tensor_memory) {
    const char *graph =
        "digraph { tmem_bytes=%d; tmem=\"t: f32[128, 512]\"; a [op=copy, writes=t] }";
    ck_assert_double_eq(number(run("b200", text_of(graph, 65536), ""), "ctas_per_sm"), 4);
}

static const char *const examples[][2] = {{"gemm_hopper", "M=300 K=512 STAGES=2"},
                                          {"gemm_ampere", "M=256 K=512"},
                                          {"gemm_pingpong", "M=2048 K=256"},
                                          {"attention_causal", "H=2 L=1000"},
                                          {"one_tile", ""},
                                          {"two_layers", "tokens=128 inter=512"},
                                          {"flash_attention_2", "heads=1 seq=512"},
                                          {"gemm_wgmma_library", "M=40 N=512"},
                                          {"batched_fft", "batch=8"}};

START_TEST(completed_graph_runs_the_same) {
    ck_assert_double_eq(cycles_of("h100", completed("h100", examples[_i][0], examples[_i][1]), ""),
                        cycles_of("h100", examples[_i][0], examples[_i][1]));
}

START_TEST(unrolled_graph_is_one_cta) {
    const char *size = "M=128 N=256 K=512",
               *flat = completed("h100", _i ? "gemm_ampere" : "gemm_hopper",
                                 text_of("%s --unroll", size));
    ASSERT_HAS(flat, _i ? "\"mma#0\" -> \"load_a#3\"" : "\"mma#0\" -> \"load_a#4\"");
    ck_assert_double_eq(number(run("h100", flat, ""), "node_executions"), 25);
    /* A flat graph has no loop and no ring to pay for. */
    const char *free = "sm.loop_instructions=0 sm.barrier_latency=0 dram.tail=0";
    ck_assert_double_eq_tol(
        cycles_of("h100", flat, free) /
            cycles_of("h100", _i ? "gemm_ampere" : "gemm_hopper", text_of("%s %s", size, free)),
        1, 0.02);
    ASSERT_HAS(completed("h100", "attention_causal", "H=1 L=256 --unroll --graphml"), "<graphml");
}

static const struct {
    const char *body, *message;
    tilesim_status status;
} mistakes[] = {
    {"a [op=delay cycles=]", "syntax error", TILESIM_BAD_INPUT},
    {"a [op=load, tile=64x64]", "put the value in quotes", TILESIM_BAD_INPUT},
    {"a -- b", "'->'", TILESIM_BAD_INPUT},
    {"a [op=delay, cyclse=1]", "did you mean 'cycles'", TILESIM_BAD_INPUT},
    {"a [op=laod]", "did you mean 'load'", TILESIM_BAD_INPUT},
    {"parms=\"x = 1\"; a [op=delay, cycles=1]", "did you mean 'params'", TILESIM_BAD_INPUT},
    {"a [op=delay, cycles=1]; a -> b", "'b' has no op", TILESIM_BAD_INPUT},
    {"node [op=delay, cycles=1]; a -> b -> c -> a", "cycle: a -> b -> c -> a", TILESIM_BAD_INPUT},
    {"shared=\"s: int8[8]\"; a [op=copy, writes=s]; b [op=copy, reads=s]; b -> a",
     "cycle: a -> b -> a", TILESIM_BAD_INPUT},
    {"node [op=delay, cycles=1]; a [by=x]; b [by=x]; c [by=y]; d [by=y]; b -> c; d -> a",
     "deadlock", TILESIM_BAD_INPUT},
    {"subgraph { for=\"k < 4\"; node [op=delay, cycles=1]; a; b [ahead=1]; a -> b }",
     "lower its ahead", TILESIM_BAD_INPUT},
    {"subgraph { for=\"k < 4\"; a [op=delay, cycles=1, when=\"8 / (2 - k)\"] }", "division by zero",
     TILESIM_BAD_INPUT},
    {"subgraph { for=\"k < 4\"; a [op=delay, cycles=1] } b [op=delay, cycles=1, when=k]",
     "outside its loop", TILESIM_BAD_INPUT},
    {"warps=\"w[2] = 4\"; a [op=delay, cycles=1, by=\"w[2]\"]", "member 2", TILESIM_BAD_INPUT},
    {"warps=\"math = 4\"; a [op=delay, cycles=1, by=maht]", "did you mean 'math'",
     TILESIM_BAD_INPUT},
    {"a [op=vector, tile=8, ops=\"epx2 = 1\"]", "did you mean 'exp2'", TILESIM_BAD_INPUT},
    {"a [op=load]", "no size", TILESIM_BAD_INPUT},
    {"global=\"A: f32[8, 8]\"; a [op=load, tile=8, reads=\"A[0]\"]", "2 dimensions",
     TILESIM_BAD_INPUT},
    {"global=\"A: f32[8]\"; a [op=vector, reads=A]", "with a load node", TILESIM_BAD_INPUT},
    {"grid=\"i < 0\"; a [op=delay, cycles=1]", "0 CTAs", TILESIM_BAD_INPUT},
    {"global=\"A: f32[4000000000, 4000000000]\"; a [op=delay, cycles=1]", "overflow",
     TILESIM_BAD_INPUT},
    {"params=\"N\"; a [op=delay, cycles=N]", "-D N=", TILESIM_BAD_INPUT},
    {"a [op=launch, workload=gem]", "did you mean 'gemm'", TILESIM_BAD_INPUT},
    {"a [op=launch, workload=gemm, with=\"MM = 1\"]", "unknown parameter 'MM'", TILESIM_BAD_INPUT},
    {"a [op=launch, workload=gemm]; b [op=delay, cycles=1]", "mixes launches", TILESIM_BAD_INPUT},
    {"a [op=launch, workload=gemm, stream=\"i % 2\"]",
     "the stream 'i % 2' is not a plain name or number; write one", TILESIM_BAD_INPUT},
    {"a [op=launch, workload=gemm, stream=\"2nd\"]", "not a plain name", TILESIM_BAD_INPUT},
    {"a [op=launch, workload=gemm, inline=maybe]", "unknown inline 'maybe'", TILESIM_BAD_INPUT},
    {"a [op=delay, cycles=1, stream=side]", "unknown attribute 'stream' for op=delay",
     TILESIM_BAD_INPUT},
    {"a [op=load, via=tma, tile=8]", "TMA", TILESIM_DOES_NOT_FIT},
    {"shared=\"s: int8[200000]\"; a [op=delay, cycles=1]",
     "200064 bytes of shared memory, and A100 SXM4 80GB allows 166912", TILESIM_DOES_NOT_FIT},
    {"grid=\"r < 2\"; cta_cluster=\"r = 2\"; a [op=delay, cycles=1]", "cluster",
     TILESIM_DOES_NOT_FIT},
    {"require=\"1 > 2 else think again\"; a [op=delay, cycles=1]", "think again",
     TILESIM_DOES_NOT_FIT},
    {"params=\"S of 300000|400000\"; shared=\"s: int8[S]\"; a [op=delay, cycles=1]",
     "none of the 2 choices", TILESIM_DOES_NOT_FIT}};

START_TEST(mistakes_name_their_line) {
    const char *message =
        failure_of("a100", text_of("digraph {\n%s\n}", mistakes[_i].body), "", mistakes[_i].status);
    ASSERT_HAS(message, "test.dot:2: ");
    ASSERT_HAS(message, mistakes[_i].message);
}

START_TEST(launches_may_not_recur) {
    ASSERT_HAS(failure_of("h100",
                          temporary_file("self.dot", "digraph { a [op=launch, workload=self] }"),
                          "", TILESIM_BAD_INPUT),
               "leads back");
    ck_assert_double_eq(
        cycles_of("a100", "digraph { a [op=launch, workload=gemm_hopper, when=false] }", ""), 0);
    ASSERT_HAS(failure_of("h100", "gemm_hopper", "STAGSE=2", TILESIM_BAD_INPUT),
               "did you mean 'STAGES'");
}

START_TEST(launches_keep_their_stream_and_inline) {
    tilesim_graph *graph;
    ASSERT_OK(load_graph("digraph { node [op=launch, workload=one_tile]; a; b [stream=side_2, "
                         "inline=true]; c [stream=12, inline=false] }",
                         &graph, &error));
    const ts_node_syntax *nodes = keep_graph(graph)->nodes;
    ck_assert_ptr_null(nodes[0].extras->stream);
    ck_assert_str_eq(nodes[1].extras->stream, "side_2");
    ck_assert_str_eq(nodes[2].extras->stream, "12");
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(nodes[i].extras->is_inline, i == 1);
}

START_TEST(occupancy_and_spills) {
    const char *graph = "digraph { params=\"S = 1; R = 1\"; shared=\"s: int8[S]\"; registers=\"r: "
                        "f32[128, R]\"; a [op=vector, reads=r, writes=r] }";
    ck_assert_double_eq(number(run("h100", graph, "S=60000"), "ctas_per_sm"), 3);
    ck_assert_str_eq(tilesim_report_text(run("h100", graph, "R=96"), "occupancy/limit"),
                     "registers");
    ck_assert_double_eq(number(run("h100", graph, "R=96"), "ctas_per_sm"), 4);
    ck_assert_double_eq(number(run("h100", graph, "R=233"), "groups/0/spilled_bytes"),
                        10 * 4 * 128);
}

START_TEST(builder_fills_the_same_graph) {
    tilesim_builder *builder;
    tilesim_graph *graph;
    tilesim_result *result;
    tilesim_error *refusal = NULL;
    ASSERT_OK(tilesim_builder_create("built", NULL, &builder, &error));
    tilesim_builder_begin_loop(builder, TILESIM_ATTRIBUTES("for", "k < 3"));
    tilesim_builder_add_node(builder, "a",
                             TILESIM_ATTRIBUTES("op", "delay", "by", "x", "cycles", "10"));
    tilesim_builder_end_loop(builder);
    tilesim_builder_add_node(builder, "b",
                             TILESIM_ATTRIBUTES("op", "delay", "by", "y", "cycles", "5"));
    tilesim_builder_add_edge(builder, "a", _i ? "c" : "b", NULL);
    ck_assert_int_eq(tilesim_builder_finish(builder, &graph, &refusal),
                     _i ? TILESIM_BAD_INPUT : TILESIM_OK);
    tilesim_builder_destroy(builder);
    const char *message = keep_message(refusal);
    if (_i) {
        ASSERT_HAS(message, "built:6: unknown node 'c'");
        return;
    }
    ASSERT_OK(tilesim_simulate(graph, arch_of(ROUND), NULL, &result, &error));
    tilesim_graph_destroy(graph);
    tilesim_report *report;
    ASSERT_OK(tilesim_result_report(result, TILESIM_DETAIL_EXPLAIN, &report, &error));
    tilesim_result_destroy(result);
    ck_assert_double_eq(number(keep_report(report), "cycles"), 35);
    ck_assert_double_eq_tol(number(report, "critical_path/0/share"), 30.0 / 35, 1e-9);
}

TESTS("language") {
    tcase_add_loop_test(tests, edges_follow_from_buffers, 0, COUNT(derived));
    tcase_add_test(tests, a_compiler_may_state_tensor_memory);
    tcase_add_test(tests, derived_edges_can_be_turned_off);
    tcase_add_loop_test(tests, completed_graph_runs_the_same, 0, COUNT(examples));
    tcase_add_loop_test(tests, unrolled_graph_is_one_cta, 0, 2);
    tcase_add_loop_test(tests, mistakes_name_their_line, 0, COUNT(mistakes));
    tcase_add_test(tests, launches_may_not_recur);
    tcase_add_test(tests, launches_keep_their_stream_and_inline);
    tcase_add_test(tests, occupancy_and_spills);
    tcase_add_loop_test(tests, builder_fills_the_same_graph, 0, 2);
}
