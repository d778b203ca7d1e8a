/* What counts as validated, and what reports say of it. Scores come from the generated file. */
#include "support/support.h"

#include <jansson.h>

#define SMALL "M=512 N=512 K=512"
#define PREFILL "seq=256 heads=4 append_kv=true"
#define MOE "tokens=16 hidden=2048 inter=128"
#define FA3 "batch=8 heads=16 seq=512 dtype=f16"

static double score_of(const char *table, const char *key) {
    json_t *all = json_load_file("configs/scores.json", 0, NULL), *each;
    double found = NAN;
    size_t index;
    json_array_foreach(all, index, each) {
        if (strcmp(json_string_value(json_object_get(each, "table")), table) == 0)
            found = json_number_value(json_object_get(each, key));
    }
    json_decref(all);
    ck_assert_double_gt(found, 0);
    return found;
}

/* `table` is NULL for a result that is outside them all. */
static void assert_table(const tilesim_report *report, const char *at, const char *table) {
    const char *named = tilesim_report_text(report, text_of("%sexpected_error/table", at));
    ck_assert_double_eq(number(report, text_of("%svalidated", at)), table != NULL);
    ck_assert_pstr_eq(named, table);
    for (int i = 0; table && i < 2; i++) {
        const char *key = i ? "mape_percent" : "p95_percent";
        ck_assert_double_eq(number(report, text_of("%sexpected_error/%s", at, key)),
                            score_of(table, key));
    }
}

static void assert_says(const tilesim_report *report, const char *words) {
    const char *line = tilesim_report_text(report, "trust");
    ASSERT_HAS(line, words);
    ASSERT_HAS(written(report, TILESIM_FORMAT_TEXT), text_of("\n%s\n", line));
}

static const struct {
    const char *arch, *workload, *words, *table;
} inside[] = {
    {"h100", "gemm", SMALL, "gemm_bf16_h100"},
    {"a100", "gemm", SMALL " --launch=graph", "gemm_bf16_a100"},
    {"h100", "gemm", "M=3 N=520 K=520 batch=1 epilogue=none", "gemm_bf16_h100"},
    {"b200", "attention_prefill", PREFILL " head_dim=64 v_dim=64", "prefill_b200"},
    {"h100", "attention_decode", "seq=1001 append_kv=1", "decode_h100"},
    {"h100", "moe", MOE " BM=16", "moe_h100"},
    {"h100", "allreduce", "gpus=4 bytes=4096", "allreduce_h100"},
    {"h100", "triton_matmul", "M=512 N=512 K=2048 BM=32 WARPS=8", "triton_matmul_h100"},
    {"h100", "gemm_two_stage", "", "cycles_gemm_h100"},
    {"h100", "flash_attention_3", FA3 " --clock=1500", "fa3_h100"},
};

START_TEST(inside_a_table_its_error_is_expected) {
    const tilesim_report *report = run(inside[_i].arch, inside[_i].workload, inside[_i].words);
    assert_table(report, "", inside[_i].table);
    assert_says(report, text_of("Validated: on %s the mean error is %.1f%%", inside[_i].table,
                                score_of(inside[_i].table, "mape_percent")));
}

static const struct {
    const char *arch, *workload, *words, *why;
} outside[] = {
    {"h100", "gemm_hopper", SMALL, "has this workload,"},
    {"h100", "traces/gemm/gemm.dot", SMALL, "has this workload,"},
    {"h100", "digraph gemm { validated=true; a [op=delay, cycles=1] }", "", "has this workload,"},
    {"h200", "gemm", SMALL, "on this GPU"},
    {"a100", "moe", MOE, "on this GPU"},
    {"h100", "moe", MOE " weights=int4", "moe_int4_h100 has only hidden"},
    {"a100", "mla_decode", "seq=256 append_kv=1", "on this GPU"},
    {"h100", "gemm", SMALL " l2.size=1MiB", "on this GPU"},
    {"h100", "allreduce", "gpus=72 bytes=4096", "only gpus = 2 to 8,"},
    {"h100", "attention_prefill", PREFILL " head_dim=256", "only head_dim = 128,"},
    {"h100", "attention_prefill", "seq=256 heads=4", "only append_kv = 1,"},
    {"h100", "gemm", "M=512 N=504 K=512", "only N = 512 to"},
    {"h100", "gemm", SMALL " dtype=f16", "only dtype = bf16,"},
    {"h100", "gemm", SMALL " batch=2", "has batch only as"},
    {"h100", "attention_prefill", PREFILL " window=64", "has window only as"},
    {"h100", "attention_prefill", PREFILL " v_dim=64", "has v_dim only as"},
    {"h100", "moe", MOE " BM=64", "has BM only as"},
    {"h100", "allreduce", "bytes=4096 protocol=simple", "has protocol only as"},
    {"h100", "gemm", "M=512 N=512 K=10922", "rows of A are not aligned"},
    {"h100", "gemm", "M=512 N=516 K=512", "rows of C are not aligned"},
    {"h100", "linear_fp8", "M=512 N=512 K=520", "not aligned"},
    {"h100", "triton_matmul", "M=512 N=512 K=2050", "not aligned"},
    {"h100", "gemm", SMALL " --clock=1500", "clock"},
    {"h100", "flash_attention_3", FA3 " --clock=900", "clock"},
    {"h100", "gemm_two_stage", "--ignore-edges=order", "edges"},
};

START_TEST(outside_every_table_it_says_why) {
    const tilesim_report *report = run(outside[_i].arch, outside[_i].workload, outside[_i].words);
    assert_table(report, "", NULL);
    assert_says(report, "Unvalidated: ");
    assert_says(report, outside[_i].why);
    ASSERT_HAS(written(report, TILESIM_FORMAT_JSON), "\"expected_error\": null");
}

START_TEST(a_gpu_is_known_by_its_values) {
    const char *same = text_of("base: h100\nname: \"%s\"\nvalidated: true\n",
                               tilesim_report_text(run("h100", "one_tile", ""), "arch"));
    const char *other = temporary_file("h100.yaml", text_of("%ssm: {count: 64}\n", same));
    assert_table(run(other, "gemm_two_stage", ""), "", NULL);
    assert_table(run(temporary_file("same.yaml", same), "gemm_two_stage", ""), "",
                 "cycles_gemm_h100");
}

static tilesim_status sweep(const tilesim_graph *graph, const tilesim_arch *arch,
                            const tilesim_options *options, tilesim_report **report,
                            tilesim_error **error) {
    return tilesim_sweep(graph, arch, options, NULL, NULL, report, error);
}

START_TEST(a_sweep_judges_each_point) {
    const tilesim_report *report = report_of(sweep, "h100", "gemm", "M=64 N=512 K=512,514,256");
    assert_table(report, "rows/0/", "gemm_bf16_h100");
    assert_table(report, "rows/1/", NULL);
    assert_table(report, "rows/2/", NULL);
    report = report_of(sweep, "h100", "gemm", "M=64,512 N=512 K=512 --hold-choices");
    assert_table(report, "rows/1/", NULL);
}

START_TEST(tuning_judges_each_candidate) {
    const tilesim_report *report = report_of(tilesim_tune, "h100", "triton_matmul",
                                             "M=512 N=512 K=2048 BM=64 BN=64 BK=64 WARPS=4");
    assert_table(report, "", "triton_matmul_h100");
    assert_table(report, "ranking/3/", "triton_matmul_h100");
    assert_says(report, "Validated: on triton_matmul_h100");
    report = report_of(tilesim_tune, "a100", "allreduce", "bytes=2097152");
    assert_table(report, "", NULL);
    assert_says(report, "has protocol only as");
}

START_TEST(a_port_is_judged_on_each_gpu) {
    tilesim_graph *graph;
    tilesim_report *report;
    ASSERT_OK(load_graph("triton_matmul", &graph, &error));
    ASSERT_OK(tilesim_port(keep_graph(graph), arch_of("a100"), arch_of("h100"),
                           options_of("M=1024 N=2048 K=2048 BM=64 BN=64 BK=64 WARPS=4"), &report,
                           &error));
    assert_table(keep_report(report), "tuned_for_source/", "triton_matmul_a100");
    assert_table(report, "carried/", "triton_matmul_h100");
    ASSERT_HAS(written(report, TILESIM_FORMAT_TEXT), "Validated: on triton_matmul_h100");
}

START_TEST(whole_models_have_no_table) {
    tilesim_report *report;
    ASSERT_OK(
        tilesim_llm("llama-3-8b", arch_of("h100"),
                    options_of(text_of("--prompt=16 --generate=1 --batch=%s", _i ? "1,2" : "1")),
                    &report, &error));
    assert_table(keep_report(report), "", NULL);
    assert_table(report, _i ? "points/1/" : "", NULL);
    assert_says(report, "Unvalidated: no measured table");
}

START_TEST(the_list_has_the_tables) {
    tilesim_report *list;
    ASSERT_OK(tilesim_list(&list, &error));
    const char *text = written(keep_report(list), TILESIM_FORMAT_TEXT);
    ASSERT_HAS(text, "flash_attention_3 (validated)");
    ASSERT_HAS(text, "inside the ranges of fa3_h100 ");
    ASSERT_HAS(written(list, TILESIM_FORMAT_JSON), "\"ranges\"");
}

/* 100 W of idle power, and nothing else. */
START_TEST(power_above_the_limit_is_a_burst) {
    static const char *const limits[] = {"99W", "101W", "0"};
    const tilesim_report *report =
        run(ROUND, "digraph { a [op=delay, cycles=1000] }",
            text_of("power.idle=100W power.limit=%s --clock=1000", limits[_i]));
    const char *note = "The power is above the limit of 99 W, so this holds for a burst only.";
    ck_assert_double_eq_tol(number(report, "power_w"), 100, 1e-6);
    ck_assert_pstr_eq(tilesim_report_text(report, "power_note"), _i ? NULL : note);
    ck_assert_int_eq(strstr(written(report, TILESIM_FORMAT_TEXT), "burst") != NULL, !_i);
}

TESTS("trust") {
    tcase_add_loop_test(tests, inside_a_table_its_error_is_expected, 0, COUNT(inside));
    tcase_add_loop_test(tests, outside_every_table_it_says_why, 0, COUNT(outside));
    tcase_add_test(tests, a_gpu_is_known_by_its_values);
    tcase_add_test(tests, a_sweep_judges_each_point);
    tcase_add_test(tests, tuning_judges_each_candidate);
    tcase_add_test(tests, a_port_is_judged_on_each_gpu);
    tcase_add_loop_test(tests, whole_models_have_no_table, 0, 2);
    tcase_add_test(tests, the_list_has_the_tables);
    tcase_add_loop_test(tests, power_above_the_limit_is_a_burst, 0, 3);
}
