/* Writing graphs: as DOT that runs again and that Graphviz draws, or as GraphML. */
#ifndef TS_FRONTEND_WRITE_H
#define TS_FRONTEND_WRITE_H

#include "graph/kernel.h"

/* The graph with `params` as its defaults and, with a kernel, its derived edges written out. The
 * result has attributes only, and lives in `arena`. */
tilesim_status ts_completed_graph(ts_arena *arena, const tilesim_graph *graph,
                                  const ts_code *const *params, const ts_kernel *kernel,
                                  tilesim_graph *completed, tilesim_error **error);
/* The first CTA's executions, each a node of its own. */
tilesim_status ts_unrolled_graph(ts_arena *arena, const ts_kernel *kernel, tilesim_graph *flat,
                                 tilesim_error **error);
tilesim_status ts_edge_attributes(ts_arena *arena, const ts_kernel *kernel, const ts_edge *edge,
                                  ts_attributes *attributes, tilesim_error **error);
/* Adds a copy of the value. */
tilesim_status ts_attributes_add(ts_arena *arena, ts_attributes *attributes, const char *key,
                                 const char *value, tilesim_error **error);

void ts_write_dot(const tilesim_graph *graph, ts_text *text);
tilesim_status ts_write_graph_as_graphml(ts_arena *arena, const tilesim_graph *graph, ts_text *text,
                                         tilesim_error **error);

#endif
