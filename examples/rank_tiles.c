/* Builds a GEMM in memory, once, and ranks tile sizes with it, as a compiler would. */
#include <stdio.h>
#include <stdlib.h>
#include <tilesim/tilesim.h>

typedef struct {
    const char *rows, *columns;
    double time_us;
} tile;

static tilesim_status build_gemm(tilesim_graph **graph, tilesim_error **error) {
    tilesim_builder *builder;
    tilesim_status status = tilesim_builder_create(
        "gemm",
        TILESIM_ATTRIBUTES("params", "M = 2048; N = 2048; K = 2048; BM; BN", "grid",
                           "m < cdiv(M, BM); n < cdiv(N, BN)", "warps", "producer = 1; math[2] = 4",
                           "global", "A: bf16[M, K]; B: bf16[N, K]; C: bf16[M, N]", "shared",
                           "a: bf16[BM, 64] * 4; b: bf16[BN, 64] * 4", "registers",
                           "acc: f32[BM, BN]"),
        &builder, error);
    if (status != TILESIM_OK)
        return status;
    tilesim_builder_begin_loop(builder, TILESIM_ATTRIBUTES("for", "k < cdiv(K, 64)"));
    tilesim_builder_add_node(builder, "load_a",
                             TILESIM_ATTRIBUTES("op", "load", "by", "producer", "via", "tma",
                                                "reads", "A[m*BM, k*64]", "writes", "a"));
    tilesim_builder_add_node(builder, "load_b",
                             TILESIM_ATTRIBUTES("op", "load", "by", "producer", "via", "tma",
                                                "reads", "B[n*BN, k*64]", "writes", "b"));
    tilesim_builder_add_node(
        builder, "mma",
        TILESIM_ATTRIBUTES("op", "mma", "by", "math", "reads", "a; b", "writes", "acc"));
    tilesim_builder_end_loop(builder);
    tilesim_builder_add_node(
        builder, "store",
        TILESIM_ATTRIBUTES("op", "store", "by", "math", "reads", "acc", "writes", "C[m*BM, n*BN]"));
    status = tilesim_builder_finish(builder, graph, error);
    tilesim_builder_destroy(builder);
    return status;
}

static int faster_first(const void *left, const void *right) {
    double a = ((const tile *)left)->time_us, b = ((const tile *)right)->time_us;
    return (a > b) - (a < b);
}

int main(void) {
    tile tiles[] = {{"128", "64", 0}, {"128", "128", 0}, {"128", "256", 0}, {"256", "256", 0}};
    size_t count = sizeof tiles / sizeof *tiles;
    tilesim_arch *arch = NULL;
    tilesim_graph *graph = NULL;
    tilesim_options *options = NULL;
    tilesim_error *error = NULL;
    int failed = tilesim_arch_load("h100", &arch, &error) || build_gemm(&graph, &error) ||
                 tilesim_options_create(&options, &error);
    for (tile *each = tiles; each < tiles + count && !failed; each++) {
        tilesim_result *result = NULL;
        failed = tilesim_options_define(options, "BM", each->rows, &error) ||
                 tilesim_options_define(options, "BN", each->columns, &error);
        tilesim_status status =
            failed ? TILESIM_OK : tilesim_simulate(graph, arch, options, &result, &error);
        if (status == TILESIM_DOES_NOT_FIT) {
            printf("%sx%s does not fit: %s\n", each->rows, each->columns,
                   tilesim_error_message(error));
            tilesim_error_destroy(error);
            error = NULL;
        } else {
            failed |= status != TILESIM_OK;
        }
        each->time_us = result ? tilesim_result_time_us(result) : 0;
        tilesim_result_destroy(result);
    }
    qsort(tiles, count, sizeof *tiles, faster_first);
    for (const tile *each = tiles; each < tiles + count; each++)
        if (each->time_us > 0)
            printf("%sx%s: %.1f us\n", each->rows, each->columns, each->time_us);
    if (failed)
        fprintf(stderr, "%s\n", tilesim_error_message(error));
    tilesim_error_destroy(error);
    tilesim_options_destroy(options);
    tilesim_graph_destroy(graph);
    tilesim_arch_destroy(arch);
    return failed ? 2 : 0;
}
