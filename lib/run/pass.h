/* A request's launches: bound once into a list of kernels, and then timed in one or more passes. */
#ifndef TS_RUN_PASS_H
#define TS_RUN_PASS_H

#include "graph/launches.h"
#include "reduce/reduce.h"
#include "run/request.h"

/* One launch of a kernel. */
typedef struct {
    const char *name, *operation, *stream; /* as in ts_call */
    ts_where where;
    const ts_kernel *kernel;
    const uint64_t *identities; /* per tensor: equal for the same memory */
    double times;
    bool early;                  /* and the GPU can start it so */
    ts_dependency *dependencies; /* on launches, by their place in the list */
    int dependency_count;
    /* A batch is the launches from one moment that the GPU is idle to the next. Its first launch
     * has their number and, once timed, all that running them again takes. The rest have 0. */
    int batch_count;
    ts_batch *batch;

    ts_outcome outcome;
    double start_ticks;   /* from the end of the batch before; below 0 if it starts under that */
    double advance_ticks; /* by which it puts off the end of the run */
    double own_ticks;     /* its time, less its part of what launches spend side by side */
} ts_launch;

typedef struct {
    ts_launch *launches;
    int launch_count;
    const ts_code **params; /* as used */
    bool overlaps;          /* some launches run side by side, on different streams */
    ts_usage usage;
    ts_outcome total; /* without tallies */
    double active_ticks;
} ts_pass;

/* Gives a value to each of the request's parameters that needs one chosen. */
typedef tilesim_status ts_chooser(ts_arena *arena, const ts_request *request,
                                  tilesim_error **error);

/* bind.c */
tilesim_status ts_bind_launches(ts_arena *arena, const ts_request *request, ts_chooser *choose,
                                ts_pass *pass, tilesim_error **error);
/* batches.c: sets each launch's `batch_count`. Unless it `chains`, an early launch that follows one
 * other begins a batch of its own. */
tilesim_status ts_find_batches(ts_arena *arena, ts_pass *pass, bool chains, tilesim_error **error);

/* pass.c: times the launches, from the L2 in `cached`, and leaves there what they leave. `effort`
 * is NULL to run every node. */
tilesim_status ts_time_launches(ts_arena *arena, const ts_request *request,
                                const ts_machine *machine, const ts_effort *effort,
                                ts_contents *cached, ts_pass *pass, tilesim_error **error);
/* Sums the launches' outcomes into the pass's total. */
void ts_total_launches(const ts_request *request, const ts_machine *machine, ts_pass *pass);
double ts_gap_ticks(const ts_request *request, const ts_machine *machine, const ts_pass *pass,
                    int index);
void ts_add_outcome(ts_outcome *total, const ts_outcome *part, double times);

/* active.c: the part of a kernel's elapsed time that passes before any SM has work. */
double ts_inactive_ticks(const ts_machine *machine);
/* Sets the `active_ticks` of a pass that has been timed. */
tilesim_status ts_total_active(ts_arena *arena, const ts_machine *machine, ts_pass *pass,
                               tilesim_error **error);

static inline const ts_effort *ts_effort_of(const ts_request *request) {
    return request->exact ? NULL : request->quick ? &ts_quick_effort : &ts_usual_effort;
}

#endif
