/* Each timing rule against a hand calculation, on test/data/round.yaml. */
#include "support/support.h"

#define LOAD "a [op=load, via=tma, tile=\"64x64\"]" /* 8 KiB */
#define TENSOR "global=\"A: bf16[4096, 64]\";"
#define RING(stages)                                                                               \
    "shared=\"s: int8[8] * " #stages                                                               \
    "\"; subgraph { for=\"k < 8\"; fill [op=copy, by=p, writes=s, via=tma]; "                      \
    "use [op=vector, by=c, reads=s, tile=1280, ops=\"fma = 10\"] }"
#define PEER "grid=\"r < 4\"; cta_cluster=\"r = 4\"; a [op=copy, tile=800, peer=2, when="

static const struct {
    const char *body, *settings;
    double cycles;
} rules[] = {
    /* One group runs in series, and two side by side unless an edge joins them. */
    {"a [op=delay, cycles=100]; b [op=delay, cycles=50]", "", 150},
    {"a [op=delay, by=x, cycles=100]; b [op=delay, by=y, cycles=50]", "", 100},
    {"a [op=delay, by=x, cycles=100]; b [op=delay, by=y, cycles=50]; a -> b",
     "sm.signal_latency=7cycles", 157},
    {"a [op=delay, by=x, cycles=100]; m [op=barrier, by=\"x; y\"]; b [op=delay, by=y, cycles=50]",
     "", 150},
    {"a [op=delay, cycles=100]", "launch.start=25ns", 125},
    /* 2 * 64 * 128 * 64 FLOPs at 4096 a cycle; padding to 64 rows; fp8; mma.sync at half the rate.
     */
    {"a [op=mma, tile=\"64x128x64\"]", "tensor.async_latency=30cycles", 256 + 30},
    {"a [op=mma, tile=\"1x128x64\"]", "", 256},
    {"a [op=mma, tile=\"64x128x64\", dtype=fp8]", "", 128},
    {"a [op=mma, via=mma_sync, tile=\"64x128x64\"]", "tensor.sync_latency=20cycles", 512 + 20},
    {"warps=\"w = 1\"; a [op=mma, via=mma_sync, tile=\"64x128x64\"]", "", 4 * 512},
    {"a [op=mma, via=tcgen05, tile=\"64x256x64\"]", "tensor.tcgen05=1", 1024},
    {"a [op=mma, tile=\"64x64x16\", dtype=f32]", "sm.issue_per_cycle=8", 64 * 64 * 16 / 128.0},
    /* A narrow wgmma is bound by its operands: (64 + 8) * 64 * 2 bytes at 128 a cycle. */
    {"a [op=mma, tile=\"64x8x64\"]", "", 72},
    /* Two queued MMAs pay the latency once, and two groups share the tensor cores. */
    {"a [op=mma, tile=\"64x128x64\"]; b [op=mma, tile=\"64x128x64\"]",
     "tensor.async_latency=30cycles", 512 + 30},
    {"warps=\"w[2] = 4\"; a [op=mma, tile=\"128x128x64\"]", "", 512},
    {"a [op=mma, by=x, tile=\"64x128x64\"]; b [op=delay, by=y, cycles=300]; a -> b [wait=issue]",
     "", 300},
    /* 4096 elements on the FMA pipes, the SFU, and a warp's pipes in turn. */
    {"a [op=vector, tile=\"64x64\", ops=\"fma = 2\"]", "vector.latency=4cycles", 64 + 4},
    {"a [op=vector, tile=\"64x64\", ops=\"exp2 = 1 / 2\"]", "", 128},
    {"a [op=vector, tile=\"64x64\", ops=\"fma = 2; exp2 = 1\"]", "sm.warp_efficiency=0.5",
     2 * (64 + 256)},
    {"warps=\"w = 16\"; a [op=vector, tile=\"64x64\", ops=\"fma = 2; max = 1\"]", "",
     3 * 4096 / 128.0},
    {"a [op=reduce, tile=\"64x64\"]", "shared.latency=10cycles", 32 + 2 * 10},
    {"a [op=copy, tile=\"64x64\"]", "", 8192 / 128.0},
    /* A miss: the port's 128 cycles, then L2's and DRAM's latency. */
    {LOAD, "tma.latency=50cycles", 128 + 200 + 300 + 50},
    {LOAD, "dram.bandwidth=8GB/s", 1024 + 500},
    {LOAD, "fabric.bandwidth=16B/cycle", 512 + 500},
    {LOAD, "port.in_flight=1KiB", 8 * 500 + 500},
    {"a [op=load, via=cp_async, tile=\"64x64\"]", "cp_async.latency=9cycles", 128 + 500 + 9},
    /* The second of two plain loads hits. Two asynchronous ones merge, and queue at the port. */
    {TENSOR "a [op=load, reads=\"A[0, 0]\", tile=\"64x64\"]; b [op=load, reads=\"A[0, 0]\", "
            "tile=\"64x64\"]",
     "", 628 + 328},
    {TENSOR "node [op=load, via=tma, reads=\"A[0, 0]\", tile=\"64x64\"]; a; b", "", 628},
    /* Rows of 32 bytes cost a request of 64. Clipping moves half, and TMA fills the rest. */
    {TENSOR "a [op=load, via=tma, reads=\"A[0, 0]\", tile=\"128x16\"]", "", 128 + 500},
    {TENSOR "a [op=load, via=tma, reads=\"A[0, 0]\", tile=\"128x32\"]",
     "dram.bandwidth=8GB/s dram.run_overhead=32B", 1280 + 500},
    {TENSOR "a [op=load, via=tma, reads=\"A[4064, 0]\", tile=\"64x64\"]", "", 64 + 500},
    {TENSOR "a [op=load, via=tma, reads=\"A[4096, 0]\", tile=\"64x64\"]",
     "tma.fill_bandwidth=8B/cycle", 1024},
    {"a [op=store, tile=\"64x64\"]", "", 8192 / 32.0},
    {"a [op=store, tile=\"64x64\", remote=true]", "", 1024 + 1000},
    /* Each of two CTAs fetches half, so a fabric of 16 B/cycle carries the tile once. */
    {TENSOR "grid=\"r < 2\"; cta_cluster=\"r = 2\"; a [op=load, via=tma, multicast=r, reads=\"A[0, "
            "0]\", tile=\"64x64\"]",
     "fabric.bandwidth=16B/cycle", 512 + 500},
    /* 1600 bytes at 16 a cycle: one hop of a crossbar, two of a ring, one of a mesh; three senders
       queue. */
    {PEER "\"r == 0\"]", "", 100 + 100},
    {PEER "\"r == 0\"]", "noc.topology=ring", 100 + 110},
    {PEER "\"r == 0\"]", "noc.topology=mesh", 100 + 100},
    {PEER "\"r == 1\"]", "noc.topology=mesh", 100 + 110},
    {PEER "\"r != 2\"]", "", 300 + 100},
    /* Fills of 300 cycles and uses of 100: in series with one stage, and four at a time with four.
     */
    {RING(1), "tma.latency=299.9cycles", 8 * 400},
    {RING(4), "tma.latency=299.9cycles", 300 + 8 * 100},
    {"subgraph { for=\"k < 4\"; a [op=delay, by=x, cycles=10]; b [op=delay, by=y, cycles=30] } a "
     "-> b; b -> a [distance=1]",
     "", 4 * 40},
    {"subgraph { for=\"k < 4\"; a [op=delay, by=x, cycles=10]; b [op=delay, by=y, cycles=30] } a "
     "-> b; b -> a [distance=2]",
     "", 10 + 4 * 30},
    {"subgraph { for=\"i < 4\"; subgraph { for=\"j < i\"; a [op=delay, cycles=10, when=\"j != 1\"] "
     "} }",
     "", 40},
    {"warps=\"w[2] = 4\"; subgraph { for=\"t < 4\"; a [op=delay, by=\"w[t % 2]\", cycles=10] }", "",
     20},
    {"warps=\"w[2] = 4\"; subgraph { for=\"t < 4\"; a [op=delay, cycles=10] } a -> a [turn=true]",
     "", 80},
    /* Four SMs with one CTA each: waves, the launch rate, and a shared counter. */
    {"grid=\"i < 5\"; a [op=delay, cycles=100]", "sm.ctas=1 launch.cta_latency=11cycles", 211},
    {"grid=\"i < 12\"; a [op=delay, cycles=100]", "launch.cta_interval=7cycles", 114},
    {"grid=\"i < 8\"; active=\"i < 4\"; a [op=delay, cycles=100]", "sm.ctas=1", 100},
    {"grid=\"c < 2\"; subgraph { take=\"t < 4\"; subgraph { for=\"k < (t ? 1 : 3)\"; a [op=delay, "
     "cycles=10] } }",
     "", 30},
    /* Gaps belong to the way of launching, and a locked clock leaves DRAM's nanoseconds. */
    {"a [op=delay, cycles=100]",
     "--launch=graph --copies=4 launch.graph_gap=10ns launch.replay=40ns", 120},
    {"a [op=delay, cycles=100]", "--launch=stream launch.stream_gap=30ns", 130},
    {LOAD, "--clock=500", 128 + 200 + 150},
    {TENSOR "a [op=load, reads=\"A[0, 0]\", tile=\"4096x64\"]", "--cache=warm", 8192 + 200},
};

START_TEST(rule) {
    ck_assert_double_eq(
        cycles_of(ROUND, text_of("digraph { %s }", rules[_i].body), rules[_i].settings),
        rules[_i].cycles);
}

#define TWO_PASSES                                                                                 \
    "digraph { params=\"T = 1\"; global=\"A: int8[T, 65536]\"; subgraph { for=\"p < 2\"; "         \
    "subgraph { for=\"t < T\"; a [op=%s=\"A[t, 0]\", tile=65536] } } }"

START_TEST(l2_is_lru_and_writes_back) {
    const char *reads = text_of(TWO_PASSES, "load, reads"),
               *writes = text_of(TWO_PASSES, "store, writes");
    ck_assert_double_eq(number(run(ROUND, reads, "T=16"), "dram_read_bytes"), 16 * 65536);
    ck_assert_double_eq(number(run(ROUND, reads, "T=17"), "dram_read_bytes"), 34 * 65536);
    /* One reader overflows its own partition, and the other still has its half of the lines. */
    ck_assert_double_eq(number(run(ROUND, reads, "T=11 l2.partitions=2"), "dram_read_bytes"),
                        16.5 * 65536);
    ck_assert_double_eq(number(run(ROUND, writes, "T=16"), "dram_write_bytes"), 0);
    ck_assert_double_eq(number(run(ROUND, writes, "T=20"), "dram_write_bytes"), 24 * 65536);
}

START_TEST(power_lowers_the_clock) {
    /* At 1 GHz, 4 SMs do 16.384 TFLOP/s: 16.384 W at 1 pJ. With no voltage to save, half is half
     * the clock. */
    const char *graph = "digraph { grid=\"i < 4\"; a [op=mma, tile=\"64x256x1024\"] }";
    const char *power =
        "power.tensor_flop=1pJ power.shared_byte=0 power.voltage_slope=0 power.limit=8.192W";
    ck_assert_double_eq_tol(number(run(ROUND, graph, power), "clock_mhz"), 500, 1.1);
    ck_assert_double_eq_tol(number(run(ROUND, graph, power), "energy_j"),
                            4 * 2.0 * 64 * 256 * 1024 * 1e-12, 1e-12);
    ck_assert_double_eq(
        number(run(ROUND, graph, text_of("%s power.allowance=1J", power)), "clock_mhz"), 1000);
}

START_TEST(one_launch_keeps_its_clock_and_pays_no_gap) {
    const char *idle = "digraph { a [op=delay, cycles=100] }";
    const tilesim_report *once = run("h100", "gemm_hopper", "--launch=once");
    ck_assert_double_gt(number(once, "clock_mhz"),
                        number(run("h100", "gemm_hopper", ""), "clock_mhz"));
    ck_assert_double_eq_tol(
        number(run("h100", idle, "--launch=once"), "time_us") + 5,
        number(run("h100", idle, "--launch=single launch.events=5us"), "time_us"), 0.01);
}

TESTS("timing") {
    tcase_add_test(tests, one_launch_keeps_its_clock_and_pays_no_gap);
    tcase_add_loop_test(tests, rule, 0, COUNT(rules));
    tcase_add_test(tests, l2_is_lru_and_writes_back);
    tcase_add_test(tests, power_lowers_the_clock);
}
