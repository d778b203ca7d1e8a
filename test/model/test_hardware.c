/* What is known of the real GPUs, from NVIDIA's documents and from published measurements. */
#include "support/support.h"

static double key_of(const char *arch, const char *key) {
    double value;
    ASSERT_OK(tilesim_arch_get(arch_of(arch), key, &value, &error));
    return value;
}

static double figure(const char *arch, const char *workload, const char *words, const char *key) {
    return number(run(arch, workload, words), key);
}

#define OCCUPANT                                                                                   \
    "digraph { params=\"W = 4; R = 32; S = 0\"; warps=\"all = W\"; thread_registers=R; "           \
    "shared_bytes=S; a [op=delay, cycles=1] }"

/* As cuda_occupancy.h has them for the H100; 0 cannot launch. */
static const struct {
    const char *words;
    int ctas;
} occupancies[] = {{"W=9 R=104", 1}, {"W=5 R=136", 2}, {"W=1 R=96", 20},
                   {"W=9 R=200", 0}, {"W=33 R=32", 0}, {"W=4 S=45650", 4}};

START_TEST(occupancy) {
    if (occupancies[_i].ctas)
        ck_assert_double_eq(figure("h100", OCCUPANT, occupancies[_i].words, "ctas_per_sm"),
                            occupancies[_i].ctas);
    else
        ASSERT_HAS(failure_of("h100", OCCUPANT, occupancies[_i].words, TILESIM_DOES_NOT_FIT),
                   "a CTA needs");
}

START_TEST(a_lone_producer_gives_up_its_registers) {
    const char *graph = "digraph { warps=\"math[2] = 4; copier = 1\"; thread_registers=224; a "
                        "[op=load, by=copier, via=tma, tile=64]; b [op=vector, by=math, tile=64] }";
    ck_assert_double_eq(figure("h100", graph, "", "ctas_per_sm"), 1);
}

START_TEST(fragments_of_mma_sync_take_registers) {
    ck_assert_double_eq(figure("a100", "gemm_multistage", "K=64 BK=32 STAGES=3", "ctas_per_sm"), 2);
}

START_TEST(clusters_use_the_listed_gpcs) {
    static const int usable[2][4] = {{132, 120, 120, 112}, {148, 132, 120, 112}};
    const char *graph = "digraph { params=\"C = 1; sms = C * resident_clusters\"; grid=\"r < C\";"
                        "cta_cluster=\"r = C\"; shared_bytes=200000; a [op=delay, cycles=1] }";
    for (int i = 0; i < 4; i++)
        ck_assert_double_eq(
            figure(_i ? "b200" : "h100", graph, text_of("C=%d", 2 << i), "params/sms"),
            usable[_i][i]);
    ck_assert_double_eq(figure(ROUND, graph, "C=2 gpc.sizes=3,1", "params/sms"), 2);
    ck_assert_double_eq(figure("b200", graph, "C=4 gpc.stray_sms=0", "params/sms"), 8 * 16 + 4);
}

START_TEST(sizes_and_rates) {
    ck_assert_double_eq(key_of("h200", "dram.size"), 143771 * 1048576.0);
    ck_assert_double_eq(key_of("b200", "dram.size"), 183359 * 1048576.0);
    double fma = key_of("a100", "vector.fma_per_cycle");
    ck_assert_double_eq(fma / key_of("a100", "ops.hfma.fma"), 256);
    ck_assert_double_eq(fma / key_of("a100", "ops.imul.fma"), 64);
    ck_assert_double_eq_tol(figure("b200", "gemm", "dtype=f64", "tflops_per_s"), 37, 2);
}

START_TEST(power_binds) {
    ck_assert_double_lt(figure("h100", "gemm", "M=8192 --launch=once", "tflops_per_s"), 1.1 * 800);
    ck_assert_double_eq_tol(figure("h100", "gemm", "sm.clock=3000MHz", "time_us") /
                                figure("h100", "gemm", "", "time_us"),
                            1, 0.05);
    ck_assert_double_lt(
        figure("h100", "gemm", text_of("--launch=once sm.clock=%dGHz", _i ? 10 : 3), "power_w"),
        1.31 * 700);
    const tilesim_report *burst = run("b200", "gemm", "");
    ck_assert_double_lt(number(burst, "power_w"), 1350);
    ASSERT_HAS(written(burst, TILESIM_FORMAT_TEXT), "for a burst only");
}

START_TEST(no_kernel_is_shorter_than_the_floor) {
    const tilesim_report *layer = run("h100", "dense_layer", "tokens=16");
    for (int i = 0; i < number(layer, "launches"); i++)
        ck_assert_double_ge(number(layer, text_of("launches/%d/time_us", i)), 1.4);
}

START_TEST(taking_turns_gains_a_tenth) {
    const char *size = "causal=false seq=8192 heads=8";
    ck_assert_double_eq_tol(
        figure("h100", "flash_attention_3", text_of("%s pingpong=false", size), "time_us") /
            figure("h100", "flash_attention_3", size, "time_us"),
        1.1, 0.06);
}

/* Under pure LRU, each pass over an operand of 42 MB would come from DRAM. */
START_TEST(an_operand_near_the_size_of_l2_does_not_thrash) {
    const char *graph =
        "digraph { params=\"T = 5120\"; grid=\"i < T; p < 8\"; global=\"X: int8[T, 8192]\";"
        "a [op=load, reads=\"X[i, 0]\", tile=8192] }";
    ck_assert_double_lt(figure("h100", graph, "", "dram_read_bytes"), 0.7 * 8 * 5120 * 8192);
    ck_assert_double_gt(figure("h100", graph, "T=20480", "dram_read_bytes"),
                        0.99 * 8 * 20480 * 8192);
}

START_TEST(sms_drift_apart_over_a_long_k) {
    const char *size = "M=4096 N=12288 K=65536";
    ck_assert_double_gt(
        figure("h100", "linear_fp8", size, "dram_read_bytes"),
        1.2 * figure("h100", "linear_fp8", text_of("%s sm.drift=0", size), "dram_read_bytes"));
}

START_TEST(unaligned_rows_get_no_tma) {
    const tilesim_report *odd = run("h100", "gemm", "K=4090");
    ck_assert_str_eq(tilesim_report_text(odd, "launches/0/workload"), "gemm_multistage");
    ck_assert_double_gt(number(odd, "time_us"), 1.3 * figure("h100", "gemm", "", "time_us"));
    ck_assert_double_eq(number(odd, "warnings"), 0);
    ASSERT_HAS(tilesim_report_text(run("h100", "gemm_hopper", "K=100"), "warnings/0"),
               "TMA cannot move A");
}

TESTS("hardware") {
    tcase_add_loop_test(tests, occupancy, 0, COUNT(occupancies));
    tcase_add_test(tests, fragments_of_mma_sync_take_registers);
    tcase_add_loop_test(tests, clusters_use_the_listed_gpcs, 0, 2);
    tcase_add_test(tests, sizes_and_rates);
    tcase_add_loop_test(tests, power_binds, 0, 2);
    tcase_add_test(tests, a_lone_producer_gives_up_its_registers);
    tcase_add_test(tests, no_kernel_is_shorter_than_the_floor);
    tcase_add_test(tests, taking_turns_gains_a_tenth);
    tcase_add_test(tests, an_operand_near_the_size_of_l2_does_not_thrash);
    tcase_add_test(tests, sms_drift_apart_over_a_long_k);
    tcase_add_test(tests, unaligned_rows_get_no_tma);
}
