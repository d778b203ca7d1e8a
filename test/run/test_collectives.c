#include "support/support.h"

/* On the round GPU a cycle is a nanosecond, and NVLink takes 8 bytes in each, and 1,000 one way. */
#define NETWORK "node.bandwidth=2B/cycle node.latency=5us"
#define ACCESS(op, remote) "digraph { a [op=" op ", tile=\"64x64\", remote=" remote "] }"
#define FLAGGED(remote)                                                                            \
    "digraph { a [op=store, tile=8, remote=true]; b [op=store, tile=8, remote=" remote "]; a -> "  \
    "b }"

/* What a key or a word adds to one access of 8,192 bytes, against the same over plain NVLink. */
static const struct {
    const char *plain, *graph, *words;
    double cycles;
} ways[] = {
    {ACCESS("store", "true"), ACCESS("store", "fenced"), "nvlink.fence=3us", 3000},
    {ACCESS("store", "true"), ACCESS("store", "true"), "nvlink.fence=3us", 0},
    {FLAGGED("true"), FLAGGED("fenced"), "nvlink.fence=3us l2.latency=300cycles",
     3000 + 300 + 2000},
    {"digraph { a [op=delay, cycles=0] }", "digraph { a [op=fence] }", "l2.latency=300cycles", 300},
    {ACCESS("store", "true"), ACCESS("store", "network"), NETWORK, 4096 + 5000 - (1024 + 1000)},
    {ACCESS("load", "true"), ACCESS("load", "network"), NETWORK, 4096 + 10000 - (1024 + 2000)},
    {ACCESS("load", "true"), ACCESS("load", "true"), "nvlink.load_efficiency=0.5", 1024},
    {ACCESS("store", "true"), ACCESS("store", "true"), "nvlink.load_efficiency=0.5", 0},
    {ACCESS("store", "true"), ACCESS("store", "true"),
     "port.store_bandwidth=16B/cycle nvlink.port_share=0.25", 2048 - 1024},
    {ACCESS("store", "false"), ACCESS("store", "false"), "nvlink.port_share=0.01", 0}};

START_TEST(each_way_has_its_cost) {
    ck_assert_double_eq(cycles_of(ROUND, ways[_i].graph, ways[_i].words) -
                            cycles_of(ROUND, ways[_i].plain, ""),
                        ways[_i].cycles);
}

START_TEST(leaving_a_pcie_node_is_no_faster) {
    ck_assert_double_ge(number(run("l40s", "allreduce", "gpus=9 bytes=67108864"), "time_us"),
                        number(run("l40s", "allreduce", "gpus=8 bytes=67108864"), "time_us"));
}

START_TEST(a_way_must_exist) {
    ASSERT_HAS(failure_of(ROUND, ACCESS("store", "network"), "", TILESIM_DOES_NOT_FIT),
               "node.bandwidth is 0");
    ASSERT_HAS(failure_of(ROUND, ACCESS("store", "netwrok"), "", TILESIM_BAD_INPUT), "network");
    ASSERT_HAS(failure_of("a100", "allreduce", "protocol=switch", TILESIM_DOES_NOT_FIT),
               "the switch cannot reduce");
    ASSERT_HAS(failure_of("h100", "allreduce", "gpus=16 protocol=switch", TILESIM_DOES_NOT_FIT),
               "ends with the node");
    ASSERT_HAS(failure_of("h100", "alltoall", "gpus=1", TILESIM_DOES_NOT_FIT), "gpus");
}

/* Each side of the edges that NCCL's and vLLM's sources give. */
static const char *const choices[][5] = {
    {"h100", "allreduce", "gpus=2 bytes=1048576", "params/protocol", "ll"},
    {"h100", "allreduce", "gpus=2 bytes=2097152", "params/protocol", "simple"},
    {"b200", "allreduce", "gpus=2 bytes=2097152", "params/protocol", "ll"},
    {"h100", "allreduce", "gpus=8 bytes=1048576", "params/protocol", "ll"},
    {"h100", "allreduce", "gpus=8 bytes=2097152", "params/protocol", "switch"},
    {"h100", "allreduce", "gpus=4 bytes=67108864", "params/protocol", "simple"},
    {"a100", "allreduce", "gpus=8 bytes=8388608", "params/protocol", "ll128"},
    {"a100", "allreduce", "gpus=8 bytes=33554432", "params/protocol", "simple"},
    {"l40s", "allreduce", "gpus=8 bytes=8388608", "params/protocol", "simple"},
    {"h100", "allreduce", "gpus=8 bytes=4096", "params/algorithm", "ring"},
    {"h100", "allreduce", "gpus=32 bytes=4096", "params/algorithm", "tree"},
    {"h100", "allreduce", "gpus=32 bytes=1073741824", "params/algorithm", "ring"},
    {"h100", "allreduce_direct", "gpus=8 bytes=262128", "params/method", "one_shot"},
    {"h100", "allreduce_direct", "gpus=8 bytes=262144", "params/method", "multimem"},
    {"b200", "allreduce_direct", "gpus=8 bytes=262144", "params/method", "two_shot"},
    {"b200", "allreduce_direct", "gpus=2 bytes=2097152", "params/method", "symmetric"},
    {"a100", "allreduce_direct", "gpus=8 bytes=8388608", "params/method", "nccl"},
    {"l40s", "allreduce_direct", "gpus=4 bytes=4096", "params/method", "nccl"},
    {"h100", "allreduce_direct", "gpus=16 bytes=4096", "params/method", "nccl"}};

START_TEST(the_library_chooses) {
    const char *const *row = choices[_i];
    ck_assert_str_eq(tilesim_report_text(run(row[0], row[1], row[2]), row[3]), row[4]);
}

/* Bytes that each GPU sends, for each of its own. */
static const struct {
    const char *workload, *words;
    double nvlink, network;
} volumes[] = {{"allreduce", "protocol=simple", 2 * 7 / 8.0, 0},
               {"allreduce", "protocol=ll", 2 * 2 * 7 / 8.0, 0},
               {"allreduce", "protocol=ll128", 2 * 7 / 8.0 * 16 / 15, 0},
               {"allreduce", "protocol=switch", 9 / 8.0, 0},
               {"allreduce", "gpus=16 protocol=simple algorithm=ring", 2 * 15 / 16.0 * 7 / 8,
                2 * 15 / 16.0 / 8},
               {"allreduce", "gpus=16 protocol=simple node.gpus=0", 2 * 15 / 16.0, 0},
               {"alltoall", "", 7 / 8.0, 0},
               {"alltoall", "gpus=32", 7 / 32.0, 24 / 32.0},
               {"allreduce_direct", "method=one_shot", 7, 0},
               {"allreduce_direct", "method=two_shot", 2 * 7 / 8.0, 0},
               {"allreduce_direct", "method=symmetric", 2 * 7 / 8.0, 0},
               {"allreduce_direct", "method=multimem", 9 / 8.0, 0}};

START_TEST(links_carry_the_closed_form) {
    enum { BYTES = 3 << 23 };
    const tilesim_report *report = report_of(tilesim_count, "h100", volumes[_i].workload,
                                             text_of("bytes=%d %s", BYTES, volumes[_i].words));
    ck_assert_double_eq_tol(number(report, "nvlink_bytes") / BYTES, volumes[_i].nvlink, 0.01);
    ck_assert_double_eq_tol(number(report, "network_bytes") / BYTES, volumes[_i].network, 0.01);
}

START_TEST(odd_sizes_run) {
    static const char *const workloads[] = {"allreduce", "alltoall", "allreduce_direct"},
                             *const sizes[] = {"gpus=2 bytes=1", "gpus=3 bytes=1000003",
                                               "gpus=6 bytes=700001", "gpus=9 bytes=17",
                                               "gpus=72 bytes=5000001"};
    for (int i = 0; i < COUNT(sizes); i++)
        ck_assert_double_gt(number(run("b200", workloads[_i], sizes[i]), "time_us"), 1);
}

START_TEST(a_node_ends) {
    const char *size = "gpus=32 bytes=268435456";
    const tilesim_report *beyond = run("h100", "alltoall", size);
    ck_assert_str_eq(tilesim_report_text(beyond, "bottleneck"), "network");
    ck_assert_double_eq(number(beyond, "validated"), 0);
    ck_assert_double_eq_tol(number(beyond, "time_us") / (268435456 * 0.75 / 50e3), 1, 0.03);
    ck_assert_double_eq(number(run("gb200", "alltoall", size), "utilization/network"), 0);
}

START_TEST(llm_remarks_on_the_network) {
    tilesim_report *report;
    ASSERT_OK(tilesim_llm("llama-3-70b", arch_of("h100"),
                          options_of(text_of("--prompt=16 --generate=1 --tp=%d", _i ? 32 : 8)),
                          &report, &error));
    const char *text = written(keep_report(report), TILESIM_FORMAT_TEXT);
    ck_assert_int_eq(strstr(text, "a node ends at 8 GPUs") != NULL, _i);
}

TESTS("collectives") {
    tcase_add_loop_test(tests, each_way_has_its_cost, 0, COUNT(ways));
    tcase_add_test(tests, a_way_must_exist);
    tcase_add_test(tests, leaving_a_pcie_node_is_no_faster);
    tcase_add_loop_test(tests, the_library_chooses, 0, COUNT(choices));
    tcase_add_loop_test(tests, links_carry_the_closed_form, 0, COUNT(volumes));
    tcase_add_loop_test(tests, odd_sizes_run, 0, 3);
    tcase_add_test(tests, a_node_ends);
    tcase_add_loop_test(tests, llm_remarks_on_the_network, 0, 2);
}
