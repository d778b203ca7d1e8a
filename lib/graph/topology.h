/* The one door to igraph, which is not thread-safe and aborts by default. No simulation that
 * succeeds comes through here. */
#ifndef TS_GRAPH_TOPOLOGY_H
#define TS_GRAPH_TOPOLOGY_H

#include "base/arena.h"
#include "base/text.h"

typedef struct {
    int tail, head;
    int label; /* the caller's */
} ts_arc;

typedef struct {
    int node_count, arc_count;
    ts_arc *arcs;
} ts_digraph;

/* One value for each node, or for each arc. */
typedef struct {
    const char *key;
    bool of_arcs;
    const char **values;
} ts_graphml_column;

/* The labels of the arcs of one cycle, in order; `*length` is 0 if there is none. */
tilesim_status ts_find_cycle(ts_arena *arena, const ts_digraph *digraph, int **labels, int *length,
                             tilesim_error **error);
tilesim_status ts_write_graphml(const ts_digraph *digraph, const ts_graphml_column *columns,
                                int column_count, ts_text *text, tilesim_error **error);

#endif
