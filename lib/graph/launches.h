/* Going through a graph of launches. */
#ifndef TS_GRAPH_LAUNCHES_H
#define TS_GRAPH_LAUNCHES_H

#include "graph/scope.h"

/* What a kernel waits for, of one that was launched before it. */
typedef struct {
    int launch;     /* as the launcher numbers its kernels */
    bool in_stream; /* it is the one before in the same stream, and not the tail of an edge */
    bool on_issue;  /* its last CTA need only have started */
} ts_predecessor;

typedef struct {
    const ts_predecessor *items;
    int count;
} ts_predecessors;

/* One use of a workload. */
typedef struct {
    const tilesim_graph *graph;
    const ts_code **params; /* NULL where the graph decides */
    uint64_t *identities;   /* per tensor: equal for the same memory */
    const char *name;       /* the path of launch nodes that leads here */
    const char *operation;  /* the same, without the nodes that are `inline` */
    ts_where where;         /* of the last of them */
    const char *stream;     /* "" unless one of them names it */
    uint64_t instance;      /* tells apart this use from others of the same path */
    double times;           /* how many such uses it stands for */
    bool early;             /* the first kernel of each stream may start under the one before */
    bool is_concurrent;     /* launches on other streams may run beside it */
    /* What its first kernels wait for. Launching it leaves its last kernels here. */
    ts_predecessors after;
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
tilesim_status ts_walk_launches(ts_launcher *launcher, ts_call *call, ts_scope *scope,
                                tilesim_error **error);

#endif
