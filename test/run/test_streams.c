/* Kernels that overlap, against hand calculations on test/data/round.yaml, which has four SMs. */
#include "support/support.h"

/* Each CTA takes half of an SM's shared memory unless it is told otherwise. It idles, loads 8 KiB,
 * which takes 628 cycles from DRAM and 328 from L2, and runs MMAs of 256 cycles. */
static const char kernel[] =
    "digraph { params=\"ctas = 1; idle = 100; loads = 0; mmas = 0; kib = 100\"; grid=\"i < ctas\";"
    "shared_bytes=\"kib * 1024\"; global=\"A: bf16[64 * ctas, 64]\"; wait [op=delay, cycles=idle];"
    "load [op=load, reads=\"A[i * 64, 0]\", tile=\"64x64\", when=loads];"
    "subgraph { for=\"k < mmas\"; mma [op=mma, tile=\"64x128x64\"] } }";

static const char *launches(const char *body) {
    return text_of("digraph { global=\"X: bf16[64, 64]\"; node [op=launch, workload=\"%s\"]; %s }",
                   temporary_file("kernel.dot", kernel), body);
}

#define FULL "ctas = 4; kib = 200"
#define EARLY "launch.overlap=true"

static const struct {
    const char *body, *settings;
    double cycles;
} rules[] = {
    /* One stream runs in turn, and two side by side. */
    {"a; b", "", 200},
    {"a [stream=s]; b [stream=s]", "", 200},
    {"a; b [stream=s]", "", 100},
    {"a [stream=1]; b [stream=2]; c [stream=1]; d [stream=2, with=\"idle = 30\"]", "", 200},
    /* An edge waits for its tail's end, wherever the tail stands in the file, or for its start. */
    {"a; b [stream=s]; a -> b", "", 200},
    {"b [stream=s]; a; a -> b", "", 200},
    {"a [with=\"ctas = 5; kib = 200\"]; b [stream=s, with=\"idle = 150; kib = 1\"]; a -> b "
     "[wait=issue]",
     "", 250},
    {"a; skipped [stream=s, when=false]; c [stream=t]; a -> skipped -> c", "", 200},
    /* Two stages of a pipeline, and the same with one buffer between them. */
    {"subgraph { for=\"i < 5\"; a; b [stream=s]; a -> b }", "", 600},
    {"subgraph { for=\"i < 5\"; a; b [stream=s]; a -> b; b -> a [distance=1] }", "", 1000},
    /* A loop waits as a whole for what follows it in the file, and an empty one passes waits on. */
    {"subgraph { for=\"i < 5\"; a; b [stream=s]; a -> b; b -> a [distance=1] } c [stream=t]; c -> "
     "b",
     "", 1000},
    {"a; subgraph { for=\"i < 0\"; b [stream=s] } c [stream=t]; a -> b -> c", "", 200},
    /* They share an SM while it has room, and else the later waits. */
    {"a [with=\"ctas = 4\"]; b [stream=s, with=\"ctas = 4\"]", "", 100},
    {"a [with=\"" FULL "\"]; b [stream=s]", "", 200},
    {"a [with=\"ctas = 4\"]; b [stream=s, with=\"ctas = 4\"]", "sm.threads=128", 200},
    {"a [with=\"ctas = 3; kib = 200\"]; b [stream=s, with=\"ctas = 3; idle = 40; kib = 200\"]", "",
     120},
    /* They go to the emptiest SMs, and share the tensor cores and DRAM. */
    {"node [with=\"ctas = 2; idle = 0; mmas = 1\"]; a; b [stream=s]", "", 256},
    {"node [with=\"ctas = 4; idle = 0; mmas = 1\"]; a; b [stream=s]", "", 512},
    {"node [with=\"idle = 0; loads = 1\"]; a; b [stream=s]", "dram.bandwidth=8GB/s", 2048 + 500},
    /* Each pays its own gap. */
    {"a; b [stream=s]; c [stream=s]", "--launch=stream launch.stream_gap=30ns", 260},
    /* An early kernel's prologue runs under the kernel before, and its load after it. */
    {"a [with=\"idle = 500\"]; b [early=true, with=\"loads = 1\"]", EARLY, 500 + 628},
    {"a [with=\"idle = 500\"]; b [early=true, with=\"loads = 1\"]", EARLY " --exact", 500 + 628},
    {"a [with=\"idle = 500\"]; b [early=true, with=\"loads = 1\"]", "launch.overlap=false",
     600 + 628},
    {"a [with=\"idle = 40\"]; b [early=true, with=\"loads = 1\"]", EARLY, 100 + 628},
    {"a [with=\"idle = 40\"]; b [early=true, with=\"loads = 1\"]", EARLY " --exact", 100 + 628},
    {"a [with=\"" FULL "\"]; b [early=true, with=\"loads = 1\"]", EARLY, 200 + 628},
    {"a [with=\"" FULL "\"]; b [early=true, with=\"loads = 1\"]", EARLY " --exact", 200 + 628},
    {"a [with=\"idle = 500\"]; b [early=true]", EARLY, 500},
    {"a [with=\"idle = 500\"]; node [early=true, with=\"idle = 400; kib = 1\"]; b; c", EARLY, 500},
    /* One finds in L2 what another stream has loaded. */
    {"a [with=\"idle = 0; loads = 1; A = X\"]; b [stream=s, with=\"idle = 1000; loads = 1; A = "
     "X\"]",
     "", 1000 + 328},
};

START_TEST(rule) {
    double cycles = cycles_of(ROUND, launches(rules[_i].body), rules[_i].settings);
    ck_assert_msg(cycles == rules[_i].cycles, "%g cycles, not %g: %s", cycles, rules[_i].cycles,
                  rules[_i].body);
}

START_TEST(a_workload_ends_when_all_its_streams_have) {
    const char *inner =
        temporary_file("inner.dot", launches("a; b [stream=s, with=\"idle = 300\"]"));
    ck_assert_double_eq(
        cycles_of(ROUND, launches(text_of("first; both [workload=\"%s\"]; last", inner)), ""), 500);
    ck_assert_double_eq(
        cycles_of(ROUND,
                  launches(text_of("subgraph { for=\"i < 1000\"; both [workload=\"%s\"] }", inner)),
                  ""),
        300000);
}

START_TEST(each_stream_of_an_early_workload_is_early) {
    const char *inner = temporary_file(
        "inner.dot", launches("node [with=\"idle = 300; kib = 1\"]; a; b [stream=s]"));
    const char *body = text_of("a [with=\"idle = 500\"]; b [early=true, workload=\"%s\"]", inner);
    ck_assert_double_eq(cycles_of(ROUND, launches(body), EARLY), 500);
}

START_TEST(edges_that_cannot_hold_are_refused) {
    ASSERT_HAS(
        failure_of(ROUND, launches("a; b [stream=s]; b -> a [distance=1]"), "", TILESIM_BAD_INPUT),
        "no loop is around both");
    const char *body = "subgraph { for=\"i < 2\"; a; b [stream=s] } c [stream=t]; a -> c -> b";
    ASSERT_HAS(failure_of(ROUND, launches(body), "", TILESIM_BAD_INPUT), "split the loop");
}

/* The two kernels cut the partial results differently, and L2 is full. */
START_TEST(an_early_kernel_finds_what_was_just_written) {
    const tilesim_report *report = run("h100", "mla_decode", "--exact");
    ck_assert_str_eq(tilesim_report_text(report, "launches/2/tensors/0/name"), "Partial");
    ck_assert_double_eq(number(report, "launches/2/tensors/0/dram_read_bytes"), 0);
}

START_TEST(streams_share_the_power_limit) {
    /* Two SMs' MMAs are within the limit, and four draw twice as much. */
    const char
        *power = "power.tensor_flop=1pJ power.shared_byte=0 power.voltage_slope=0 power.limit=8.2W",
        *pair = "node [with=\"ctas = 2; idle = 0; mmas = 8\"]; a; b";
    ck_assert_double_eq(number(run(ROUND, launches(pair), power), "clock_mhz"), 1000);
    ck_assert_double_eq_tol(
        number(run(ROUND, launches(text_of("%s [stream=s]", pair)), power), "clock_mhz"), 500, 1.1);
}

/* A kernel takes 50 + 100 cycles, and no SM has work in the first 40. */
static const struct {
    const char *body, *settings;
    double cycles, active;
} activities[] = {
    {"a", "", 150, 110},
    {"a", "launch.cta_latency=70ns", 150, 150},
    {"a; b", "", 300, 220},
    {"a; b", "--launch=graph launch.graph_gap=30ns launch.replay=7ns", 367, 220},
    {"subgraph { for=\"i < 10\"; a }", "", 1500, 1100},
    /* Time side by side counts once, and one launch can hide another's. */
    {"a; b [stream=s]", "", 150, 110},
    {"a; b; c [stream=s]", "", 300, 220},
    {"a; b; c [stream=s, with=\"idle = 200\"]", "", 300, 260},
    /* A kernel is launched while it waits for room, or under the one before if it is early. */
    {"a [with=\"" FULL "\"]; b [stream=s]", "", 260, 220},
    {"a [with=\"" FULL "\"]; b [early=true]", EARLY, 260, 220},
    {"a [with=\"" FULL "\"]; b [early=true]", EARLY " --exact", 260, 220},
};

START_TEST(active_cycles_leave_out_launches_and_gaps) {
    const tilesim_report *report =
        run(ROUND, launches(activities[_i].body),
            text_of("launch.start=50ns launch.cta_latency=10ns %s", activities[_i].settings));
    ck_assert_double_eq(number(report, "cycles"), activities[_i].cycles);
    ck_assert_double_eq(number(report, "active_cycles"), activities[_i].active);
    ck_assert_double_eq(number(report, "launches/0/active_cycles"), _i == 1 ? 150 : 110);
}

START_TEST(the_report_shows_the_overlap) {
    const char *graph = "digraph { validated=true; node [op=launch, workload=one_tile]; a; b "
                        "[stream=%s]; c [stream=side] }";
    const tilesim_report *report = run("h100", text_of(graph, "other"), "");
    ck_assert_double_eq(number(report, "validated"), 0);
    ck_assert_str_eq(tilesim_report_text(report, "launches/2/stream"), "side");
    ck_assert_double_eq(number(report, "launches/1/start_us"), 0);
    report = run("h100", text_of(graph, "side"), "");
    ck_assert_double_eq_tol(number(report, "launches/2/start_us"),
                            number(report, "launches/1/time_us"), 1e-6);
}

START_TEST(a_launch_starts_when_it_finds_room) {
    const tilesim_report *report = run(
        ROUND, launches("a [with=\"" FULL "\"]; b [stream=s, with=\"idle = 0; mmas = 4\"]"), "");
    ck_assert_double_eq_tol(number(report, "launches/1/start_us"), 0.1, 1e-9);
    ck_assert_double_eq(number(report, "launches/1/cycles"), 1024);
    ck_assert_str_eq(tilesim_report_text(report, "launches/1/bottleneck"), "tensor");
}

START_TEST(the_bottleneck_is_that_of_most_time) {
    const char *graph =
        launches("a [with=\"idle = 900\"]; b [stream=s, with=\"idle = 0; mmas = 4\"]");
    ck_assert_str_eq(tilesim_report_text(run(ROUND, graph, ""), "bottleneck"), "tensor");
}

START_TEST(the_trace_shows_every_kernel) {
    tilesim_graph *graph;
    tilesim_result *result;
    char *trace;
    ASSERT_OK(load_graph(launches("node [with=\"ctas = 4\"]; a; b [stream=s]"), &graph, &error));
    ASSERT_OK(tilesim_simulate(keep_graph(graph), arch_of(ROUND), NULL, &result, &error));
    ASSERT_OK(tilesim_result_trace(result, 3, &trace, &error));
    tilesim_result_destroy(result);
    keep_text(trace);
    ASSERT_HAS(trace, "\"a: ");
    ASSERT_HAS(trace, "\"b: ");
    ASSERT_HAS(trace, "stream s");
}

START_TEST(a_stream_that_waits_for_itself) {
    const char *message = failure_of(ROUND, launches("a [stream=s]; b [stream=s]; c; b -> c -> a"),
                                     "", TILESIM_BAD_INPUT);
    ASSERT_HAS(message, "deadlock: the stream s waits for itself");
    ASSERT_HAS(message, "'b' (line 1) is queued behind 'a'");
    ASSERT_HAS(message, "'a' (line 1) waits for 'c'");
    ASSERT_HAS(failure_of(ROUND, launches("a; b [stream=s]; a -> b -> a"), "", TILESIM_BAD_INPUT),
               "cycle");
}

START_TEST(grids_that_wait_for_each_others_sms) {
    const char *body = "first; producer; consumer [stream=s, early=true, with=\"loads = 1; ctas = "
                       "%d; kib = 200\"];"
                       "producer -> consumer";
    const char *message = failure_of(ROUND, launches(text_of(body, 4)), EARLY, TILESIM_BAD_INPUT);
    ASSERT_HAS(message, "deadlock: these grids wait for each other's SMs");
    ASSERT_HAS(message, "'consumer' holds SMs while it waits for 'producer'");
    ASSERT_HAS(message, "'producer' finds no SM with room");
    ck_assert_double_eq(cycles_of(ROUND, launches(text_of(body, 3)), EARLY), 200 + 628);
}

TESTS("streams") {
    tcase_add_loop_test(tests, rule, 0, COUNT(rules));
    tcase_add_test(tests, a_workload_ends_when_all_its_streams_have);
    tcase_add_test(tests, an_early_kernel_finds_what_was_just_written);
    tcase_add_test(tests, each_stream_of_an_early_workload_is_early);
    tcase_add_test(tests, edges_that_cannot_hold_are_refused);
    tcase_add_test(tests, streams_share_the_power_limit);
    tcase_add_loop_test(tests, active_cycles_leave_out_launches_and_gaps, 0, COUNT(activities));
    tcase_add_test(tests, the_report_shows_the_overlap);
    tcase_add_test(tests, a_launch_starts_when_it_finds_room);
    tcase_add_test(tests, the_bottleneck_is_that_of_most_time);
    tcase_add_test(tests, the_trace_shows_every_kernel);
    tcase_add_test(tests, a_stream_that_waits_for_itself);
    tcase_add_test(tests, grids_that_wait_for_each_others_sms);
}
