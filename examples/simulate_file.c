/* Loads a DOT file and prints how long it takes: simulate_file h100 gemm_hopper */
#include <stdio.h>
#include <tilesim/tilesim.h>

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: simulate_file ARCH WORKLOAD\n", stderr);
        return 2;
    }
    tilesim_arch *arch = NULL;
    tilesim_graph *graph = NULL;
    tilesim_result *result = NULL;
    tilesim_error *error = NULL;
    int failed = tilesim_arch_load(arguments[1], &arch, &error) ||
                 tilesim_graph_load(arguments[2], &graph, &error) ||
                 tilesim_simulate(graph, arch, NULL, &result, &error);
    if (failed)
        fprintf(stderr, "%s\n", tilesim_error_message(error));
    else
        printf("%.0f cycles, bound by %s\n", tilesim_result_cycles(result),
               tilesim_result_bottleneck(result));
    tilesim_error_destroy(error);
    tilesim_result_destroy(result);
    tilesim_graph_destroy(graph);
    tilesim_arch_destroy(arch);
    return failed ? 2 : 0;
}
