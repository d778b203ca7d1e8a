/* The streams of one graph of launches: the order to go through its nodes, and what each waits for.
 * They all begin after what the graph itself waits for, and the graph ends when they all have. */
#ifndef TS_GRAPH_STREAMS_H
#define TS_GRAPH_STREAMS_H

#include "graph/launches.h"

typedef struct {
    ts_arena *arena;
    const tilesim_graph *graph;
    ts_edge_syntax *edges; /* those whose `when` holds */
    int edge_count;
    int count;
    int *order;             /* of the nodes */
    int *stream_of;         /* per node */
    int64_t *passes;        /* per loop: iterations begun, across re-entries */
    ts_predecessors *lasts; /* per stream: what its next launch waits for */
    struct ts_crossing *crossings;
    int crossing_count;
} ts_streams;

tilesim_status ts_streams_init(ts_streams *streams, ts_arena *arena, ts_scope *scope,
                               ts_predecessors after, tilesim_error **error);
tilesim_status ts_streams_before(const ts_streams *streams, int node, ts_predecessors *after,
                                 tilesim_error **error);
/* `last` are the node's last kernels or, if it launched none, what it would have waited for. */
void ts_streams_after(ts_streams *streams, int node, ts_predecessors last);
tilesim_status ts_streams_join(const ts_streams *streams, ts_predecessors *last,
                               tilesim_error **error);

#endif
