/* Simulates a loaded one_tile.dot N times, so that two runs under callgrind give the cost of one.
 */
#include <stdlib.h>
#include <tilesim/tilesim.h>

int main(int count, char **arguments) {
    tilesim_arch *arch = NULL;
    tilesim_graph *graph = NULL;
    int failed = count != 2 || tilesim_arch_load("h100", &arch, NULL) ||
                 tilesim_graph_load("one_tile", &graph, NULL);
    for (long left = failed ? 0 : strtol(arguments[1], NULL, 10); left > 0 && !failed; left--) {
        tilesim_result *result;
        failed = tilesim_simulate(graph, arch, NULL, &result, NULL) != TILESIM_OK;
        tilesim_result_destroy(result);
    }
    tilesim_graph_destroy(graph);
    tilesim_arch_destroy(arch);
    return failed;
}
