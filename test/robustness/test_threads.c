/* CI runs these under ThreadSanitizer. */
#include "support/support.h"

#include <pthread.h>

typedef struct {
    const tilesim_graph *graph;
    const tilesim_arch *arch;
    const tilesim_options *options;
    double cycles;
    bool refused;
} job;

static void *simulate(void *argument) {
    job *self = argument;
    tilesim_result *result;
    tilesim_graph *cyclic;
    if (tilesim_simulate(self->graph, self->arch, self->options, &result, NULL) == TILESIM_OK)
        self->cycles = tilesim_result_cycles(result);
    tilesim_result_destroy(result);
    self->refused = tilesim_graph_parse("digraph { node [op=delay, cycles=1]; a -> b -> a }", NULL,
                                        &cyclic, NULL) == TILESIM_BAD_INPUT;
    return NULL;
}

START_TEST(threads_share_handles) {
    const char *size = "M=100 N=512 K=512";
    tilesim_graph *graph;
    ASSERT_OK(load_graph("gemm", &graph, &error));
    job jobs[4] = {{keep_graph(graph), arch_of("h100"), options_of(size), 0, false}};
    pthread_t threads[COUNT(jobs)];
    for (int i = 1; i < COUNT(jobs); i++)
        jobs[i] = jobs[0];
    for (int i = 0; i < COUNT(jobs); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, simulate, &jobs[i]), 0);
    for (int i = 0; i < COUNT(jobs); i++) {
        pthread_join(threads[i], NULL);
        ck_assert(jobs[i].refused && jobs[i].cycles == cycles_of("h100", "gemm", size));
    }
    ck_assert_double_gt(
        number(report_of(tilesim_tune, "h100", "gemm_hopper", "M=256 N=256 K=256 --jobs=4"),
               "ranking"),
        0);
}

TESTS("threads") {
    tcase_add_test(tests, threads_share_handles);
}
