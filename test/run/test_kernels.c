/* Whole kernels: structure matters as it does on hardware. */
#include "support/support.h"

START_TEST(structure) {
    const char *size = "M=1024 N=2048 K=2048";
    ck_assert_double_gt(cycles_of("h100", "gemm_hopper", text_of("%s STAGES=1", size)),
                        1.5 * cycles_of("h100", "gemm_hopper", size));
    ck_assert_double_gt(
        number(run("h100", "gemm_hopper", "K=1024 l2.size=1MiB"), "dram_read_bytes"),
        1.5 * number(run("h100", "gemm_hopper", "K=1024"), "dram_read_bytes"));
    double waves = cycles_of("h100", "gemm_hopper", "M=17024 N=256 K=2048 --clock=1000") /
                   cycles_of("h100", "gemm_hopper", "M=16896 N=256 K=2048 --clock=1000");
    ck_assert_double_eq_tol(waves, 2, 0.2);
    ck_assert_str_eq(tilesim_report_text(run("h100", "gemm", ""), "bottleneck"), "tensor");
    ck_assert_str_eq(tilesim_report_text(run("h100", "gemm", "M=1 N=16384 K=8192"), "bottleneck"),
                     "dram");
    ck_assert_str_eq(tilesim_report_text(run("h100", "one_tile", ""), "bottleneck"), "latency");
}

START_TEST(padding) {
    const tilesim_report *ragged = run("h100", "gemm_hopper", "M=129 N=257 K=65"),
                         *row = run("h100", "gemm_hopper", "M=1 N=256 K=64");
    ck_assert_double_eq(number(ragged, "ctas"), 4);
    ck_assert_double_eq(number(ragged, "flops"), 4309890);
    ck_assert_double_eq(number(ragged, "dram_read_bytes"), 2 * (129 + 257) * 65);
    ck_assert_double_eq(number(row, "padded_flops"), 2 * 128 * 256 * 64);
    ck_assert_double_eq(number(row, "flops"), 2 * 256 * 64);
}

START_TEST(long_runs_throttle) {
    ck_assert_double_lt(number(run("h100", "gemm_hopper", "M=16384 N=16384 K=8192"), "clock_mhz"),
                        1800);
    ck_assert_double_eq(number(run("h100", "gemm_hopper", "M=512 N=512 K=512"), "clock_mhz"), 1980);
}

START_TEST(launches_share_l2) {
    const tilesim_report *layers = run("h100", "two_layers", "tokens=512 hidden=512 inter=1024");
    ck_assert_double_eq(number(layers, "launches/1/dram_read_bytes"), 512 * 1024 * 2);
    ck_assert_double_eq(number(layers, "flops"), 4.0 * 512 * 512 * 1024);
    const tilesim_report *folded = run("h100", "stencil", "side=256 sweeps=20");
    ck_assert_double_eq(number(folded, "launches"), 4);
    ck_assert_double_eq_tol(number(folded, "cycles") /
                                cycles_of("h100", "stencil", "side=256 sweeps=20 --exact"),
                            1, 0.01);
}

static const char *const gpus[] = {"a100", "h100", "b200"};
static const char *const dtypes[] = {"f16", "bf16", "tf32", "int8", "f32", "f64", "fp8", "fp4"};

START_TEST(gemm_has_its_closed_form) {
    int gpu = _i / COUNT(dtypes), dtype = _i % COUNT(dtypes);
    const char *words = text_of("M=70 N=300 K=1000 batch=2 epilogue=%s dtype=%s",
                                dtype % 2 ? "silu" : "bias", dtypes[dtype]);
    if (dtype >= 6 + gpu)
        ASSERT_HAS(failure_of(gpus[gpu], "gemm", words, TILESIM_DOES_NOT_FIT), dtypes[dtype]);
    else
        ck_assert_double_eq(number(run(gpus[gpu], "gemm", words), "flops"),
                            2.0 * 2 * 70 * 300 * 1000);
}

START_TEST(attention_has_its_closed_form) {
    const char *gpu = gpus[_i / 3],
               *size = text_of("heads=4 kv_heads=2 seq=1000 head_dim=%d", 64 << _i % 3);
    double full = 4.0 * 4 * 1000 * 1000 * (64 << _i % 3),
           causal = number(run(gpu, "attention_prefill", size), "flops");
    ck_assert_double_eq(
        number(run(gpu, "attention_prefill", text_of("%s causal=false", size)), "flops"), full);
    ck_assert(causal > 0.5 * full && causal < 0.7 * full);
    ck_assert_double_lt(
        number(run(gpu, "attention_prefill", text_of("%s window=64", size)), "flops"), causal);
    ck_assert_double_eq(number(run(gpu, "attention_decode", text_of("%s batch=1", size)), "flops"),
                        full / 1000);
}

START_TEST(moe_follows_its_routing) {
    const char *size = "tokens=64 hidden=256 inter=128 experts=4 topk=2";
    ck_assert_double_eq(
        number(run("h100", "moe", text_of("%s routing=skewed seed=3", size)), "flops"),
        6.0 * 128 * 256 * 128);
    const tilesim_report *lopsided = run("h100", "moe", text_of("%s counts=100,0,0,5", size));
    ck_assert_double_eq(number(lopsided, "flops"), 6.0 * 105 * 256 * 128);
    ck_assert_double_lt(number(lopsided, "dram_read_bytes"),
                        0.7 * number(run("h100", "moe", size), "dram_read_bytes"));
}

/* With its defaults, on a GPU that has its units. `run` holds it to the invariants and to the
 * count. */
START_TEST(every_shipped_workload_runs) {
    tilesim_report *list;
    ASSERT_OK(tilesim_list(&list, &error));
    ck_assert_double_gt(number(keep_report(list), "workloads"), 40);
    for (int i = _i; i < (int)number(list, "workloads"); i += 4) {
        const char *name = tilesim_report_text(list, text_of("workloads/%d/name", i));
        bool needs_tmem = strstr(name, "tcgen05") || strstr(name, "fp4") || strstr(name, "_4") ||
                          strstr(name, "swapped");
        ck_assert_double_gt(cycles_of(needs_tmem ? "b200" : "h100", name, ""), 0);
    }
}

START_TEST(order_edges_cost_time) {
    const char *size = "M=512 N=512 K=1024";
    ck_assert_double_lt(
        cycles_of("h100", "gemm_two_stage",
                  text_of("%s --ignore-edges=%s", size, _i ? "order" : "cross-group")),
        0.9 * cycles_of("h100", "gemm_two_stage", size));
}

TESTS("kernels") {
    tcase_add_test(tests, structure);
    tcase_add_test(tests, padding);
    tcase_add_test(tests, long_runs_throttle);
    tcase_add_test(tests, launches_share_l2);
    tcase_add_loop_test(tests, gemm_has_its_closed_form, 0, COUNT(gpus) * COUNT(dtypes));
    tcase_add_loop_test(tests, attention_has_its_closed_form, 0, 9);
    tcase_add_test(tests, moe_follows_its_routing);
    tcase_add_loop_test(tests, every_shipped_workload_runs, 0, 4);
    tcase_add_loop_test(tests, order_edges_cost_time, 0, 2);
}
