/* Going through a graph of launches. */
#ifndef TS_GRAPH_LAUNCHES_H
#define TS_GRAPH_LAUNCHES_H

#include "graph/scope.h"

/* One use of a workload. */
typedef struct {
    const tilesim_graph *graph;
    const ts_code **params; /* NULL where the graph decides */
    uint64_t *identities;   /* per tensor: equal for the same memory */
    const char *name;       /* the path of launch nodes that leads here */
    uint64_t instance;      /* tells apart this use from others of the same path */
    double times;           /* how many such uses it stands for */
    bool early;             /* its first kernel may start under the one before */
} ts_call;

typedef struct ts_launcher {
    ts_arena *arena;
    const tilesim_arch *arch;
    bool exact; /* go through every iteration, even of a loop whose iterations are alike */
    tilesim_status (*launch)(struct ts_launcher *launcher, ts_call *call, tilesim_error **error);
    ts_usage usage;
    int launches;
} ts_launcher;

/* A use that nothing launched. `params` may be NULL, and is copied. */
tilesim_status ts_call_make(ts_arena *arena, const tilesim_graph *graph,
                            const ts_code *const *params, ts_call *call, tilesim_error **error);
/* Calls `launch` for each launch of a graph of launches, in an order that its edges allow, and
 * leaves the values of the graph's names in `scope`. */
tilesim_status ts_walk_launches(ts_launcher *launcher, const ts_call *call, ts_scope *scope,
                                tilesim_error **error);

#endif
