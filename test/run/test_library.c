/* The library's graphs: which kernel each GPU gets, and what they refuse. */
#include "support/support.h"

static const char *const gpus[] = {"a100", "h100", "b200", "l40s", "rtx_pro_6000", "b300", "gb200"};

static const struct {
    const char *arch, *words, *kernel;
} families[] = {{"h100", "", "gemm_wgmma"},
                {"h100", "tma.bandwidth=0", "gemm_multistage"},
                {"h100", "noc.max_cluster=0", "gemm_wgmma"},
                {"h100", "blas=xmma M=16", "gemm_multistage"},
                {"b200", "tma.bandwidth=0", "gemm_multistage"},
                {"b200", "noc.max_cluster=0", "gemm_tcgen05"},
                {"l40s", "", "gemm_multistage"},
                {"rtx_pro_6000", "", "gemm_wgmma"}};

START_TEST(kernels_follow_features) {
    const tilesim_report *report = run(families[_i].arch, "gemm", families[_i].words);
    ck_assert_str_eq(tilesim_report_text(report, "launches/0/workload"), families[_i].kernel);
    ck_assert_double_eq(number(report, "flops"), 2.0 * number(report, "params/M") * 4096 * 4096);
}

START_TEST(attention_runs_on_every_gpu) {
    static const char *const workloads[] = {"attention_prefill", "attention_decode",
                                            "attention_backward"};
    for (int i = 0; i < COUNT(workloads); i++)
        for (int head_dim = 64; head_dim <= 256; head_dim *= 2)
            ck_assert_double_gt(
                cycles_of(gpus[_i], workloads[i],
                          text_of("heads=8 kv_heads=2 seq=512 head_dim=%d append_kv=%d", head_dim,
                                  i < 2)),
                0);
    ck_assert_double_gt(cycles_of(gpus[_i], "mla_decode", "seq=512"), 0);
}

/* Five products against two. */
START_TEST(backward_does_two_and_a_half_times_the_flops) {
    const char *size = "heads=4 seq=2560 causal=false";
    ck_assert_double_eq(number(run(gpus[_i], "attention_backward", size), "flops"),
                        2.5 * 4 * 4 * 2560 * 2560 * 128);
    ck_assert_double_lt(number(run(gpus[_i], "attention_backward", "heads=4 seq=2560"), "flops"),
                        1.4 * 4 * 4 * 2560 * 2560 * 128);
}

static const char *const sizes[][3] = {{"attention_prefill", "window=-1", "window is -1"},
                                       {"attention_prefill", "batch=0", "batch is 0"},
                                       {"attention_decode", "seq=0", "seq is 0"},
                                       {"attention_backward", "kv_heads=0", "kv_heads is 0"},
                                       {"mla_decode", "heads=-8", "heads is -8"},
                                       {"gemm", "K=0", "K is 0"},
                                       {"dense_layer", "tp=0", "tp is 0"},
                                       {"flash_attention_4", "window=-1", "window is -1"},
                                       {"gemm", "epilogue=gelu", "none, bias or silu"}};

START_TEST(a_bad_size_is_named) {
    ASSERT_HAS(failure_of("h100", sizes[_i][0], sizes[_i][1], TILESIM_DOES_NOT_FIT), sizes[_i][2]);
}

START_TEST(a_run_is_near_the_tuned_best) {
    double best =
        number(report_of(tilesim_tune, "h100", "gemm_wgmma_library", "M=248"), "ranking/0/time_us");
    ck_assert_double_le(number(run("h100", "gemm", "M=248"), "time_us"), 1.03 * best);
}

START_TEST(a_split_that_the_library_would_not_take_can_be_named) {
    const tilesim_report *split =
        run(_i ? "b200" : "h100", _i ? "gemm_tcgen05_library" : "gemm_wgmma_library",
            "M=16 N=512 K=4096 SPLIT=4");
    ck_assert_double_eq(number(split, "launches"), 2);
}

START_TEST(an_odd_number_of_tokens_is_aligned) {
    ck_assert_double_eq(number(run(_i ? "b200" : "h100", "gemm", "M=257"), "warnings"), 0);
}

START_TEST(drawn_tiles_keep_their_reuse) {
    const char *size = "M=8192 N=4096 K=65536";
    ck_assert_double_lt(
        number(run("h100", "gemm_wgmma", text_of("%s drawn=true", size)), "dram_read_bytes"),
        0.8 * number(run("h100", "gemm_wgmma", size), "dram_read_bytes"));
}

START_TEST(a_take_loop_without_its_counter_is_a_for_loop) {
    const char *graph = "digraph { params=\"shared = true\"; grid=\"c < 4\"; subgraph { take=\"t < "
                        "8\"; counter=\"shared\"; a [op=delay, cycles=100] } }";
    ck_assert_double_eq(number(run(ROUND, graph, ""), "node_executions"), 8);
    ck_assert_double_eq(number(run(ROUND, graph, "shared=false"), "node_executions"), 32);
    ASSERT_HAS(
        failure_of(ROUND,
                   "digraph { subgraph { for=\"t < 8\"; counter=true; a [op=delay, cycles=1] } }",
                   "", TILESIM_BAD_INPUT),
        "only a `take` loop");
}

START_TEST(a_long_prompt_is_counted_on_blackwell) {
    tilesim_report *report;
    ASSERT_OK(tilesim_llm("llama-3-8b", arch_of("b200"), options_of("--prompt=131072 --generate=1"),
                          &report, &error));
    ck_assert_double_gt(number(keep_report(report), "total_ms"),
                        32 * 2 * 131072.0 * 131072 * 4096 / 2.25e12);
}

static const char *const formats[] = {"bf16", "fp8", "fp8_block", "nvfp4", "mxfp4", "int4"};

START_TEST(every_format_runs_without_tma_or_clusters) {
    const char *gpu = _i % 2 ? "b200" : "h100",
               *lack = _i / 2 ? "tma.bandwidth=0" : "noc.max_cluster=0";
    for (int i = 0; i < COUNT(formats); i++) {
        for (int tokens = 16; tokens <= 2048; tokens *= 128)
            ck_assert_double_eq(
                number(run(gpu, "linear", text_of("M=%d weights=%s %s", tokens, formats[i], lack)),
                       "flops"),
                2.0 * tokens * 4096 * 4096);
        ck_assert_double_gt(
            cycles_of(gpu, "moe", text_of("inter=512 weights=%s %s", formats[i], lack)), 0);
    }
}

START_TEST(four_bits_take_about_half_of_eight) {
    const char *workload = _i ? "moe" : "linear", *size = _i ? "tokens=4" : "M=1 N=32768 K=8192";
    ck_assert_double_lt(
        number(run("rtx_pro_6000", workload, text_of("%s weights=nvfp4", size)), "time_us"),
        0.62 * number(run("rtx_pro_6000", workload, text_of("%s weights=fp8", size)), "time_us"));
}

START_TEST(tritons_parameters_select_its_kernel) {
    ck_assert_str_eq(tilesim_report_text(run("b200", "moe", "inter=512"), "params/kernel"),
                     "tcgen05");
    ck_assert_str_eq(tilesim_report_text(run("b200", "moe", "inter=512 BN=64"), "params/kernel"),
                     "triton");
    ASSERT_HAS(failure_of("h100", "moe", "weights=int4 BN=64", TILESIM_DOES_NOT_FIT),
               "only for kernel=triton");
    ASSERT_HAS(failure_of("h100", "moe", "kernel=tcgen05", TILESIM_DOES_NOT_FIT), "has no tcgen05");
}

/* Each token picks every expert, so all the weights are read. */
START_TEST(no_expert_has_more_than_every_token) {
    ck_assert_double_ge(
        number(run("h100", "moe", "tokens=4 experts=8 topk=8 routing=skewed"), "dram_read_bytes"),
        8 * 3 * 4096.0 * 14336 * 2);
}

/* Nine GPUs are five and four, and the four have 200 GB/s between them. */
START_TEST(a_small_node_sets_the_pace) {
    ck_assert_double_gt(number(run("h100", "allreduce", "gpus=9 bytes=1000000000"), "time_us"),
                        1e9 / 200e3 * 1.5);
}

START_TEST(the_power_limit_holds_where_the_fabric_binds) {
    const tilesim_report *report =
        run("b200", "moe", "tokens=12288 hidden=6144 inter=1280 experts=160 topk=8 --launch=graph");
    ck_assert_double_eq_tol(number(report, "power_w"), 1000, 60);
    /* At the lower clock the fabric no longer binds, so the cycles are fewer. */
    const char *size = "M=1792 N=16128 K=3072";
    ck_assert_double_lt(cycles_of("b200", "gemm", size),
                        0.95 * cycles_of("b200", "gemm", text_of("%s --clock=1965", size)));
}

START_TEST(a_model_with_no_remark_prints_none) {
    tilesim_report *report;
    ASSERT_OK(tilesim_llm("llama-3-8b", arch_of("h100"), options_of("--prompt=16 --generate=1"),
                          &report, &error));
    ck_assert_ptr_null(strstr(written(keep_report(report), TILESIM_FORMAT_TEXT), "note:"));
}

TESTS("library") {
    tcase_add_loop_test(tests, every_format_runs_without_tma_or_clusters, 0, 4);
    tcase_add_loop_test(tests, four_bits_take_about_half_of_eight, 0, 2);
    tcase_add_test(tests, tritons_parameters_select_its_kernel);
    tcase_add_test(tests, no_expert_has_more_than_every_token);
    tcase_add_test(tests, a_small_node_sets_the_pace);
    tcase_add_test(tests, the_power_limit_holds_where_the_fabric_binds);
    tcase_add_test(tests, a_model_with_no_remark_prints_none);
    tcase_add_loop_test(tests, kernels_follow_features, 0, COUNT(families));
    tcase_add_loop_test(tests, attention_runs_on_every_gpu, 0, COUNT(gpus));
    tcase_add_loop_test(tests, backward_does_two_and_a_half_times_the_flops, 0, 3);
    tcase_add_loop_test(tests, a_bad_size_is_named, 0, COUNT(sizes));
    tcase_add_test(tests, a_run_is_near_the_tuned_best);
    tcase_add_loop_test(tests, a_split_that_the_library_would_not_take_can_be_named, 0, 2);
    tcase_add_loop_test(tests, an_odd_number_of_tokens_is_aligned, 0, 2);
    tcase_add_test(tests, drawn_tiles_keep_their_reuse);
    tcase_add_test(tests, a_take_loop_without_its_counter_is_a_for_loop);
    tcase_add_test(tests, a_long_prompt_is_counted_on_blackwell);
}
