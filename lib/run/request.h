/* What a run is asked to do. */
#ifndef TS_RUN_REQUEST_H
#define TS_RUN_REQUEST_H

#include "base/memo.h"
#include "document/doc.h"
#include "exec/plan.h"
#include "options/options.h"

typedef enum {
    TS_LAUNCH_NONE,
    TS_LAUNCH_ONCE,
    TS_LAUNCH_SINGLE,
    TS_LAUNCH_STREAM,
    TS_LAUNCH_GRAPH
} ts_launch_mode;

/* The tunable parameters that runs settled on, for later runs to use again. Start from {0}. */
typedef struct {
    ts_arena arena;
    struct ts_choice_entry {
        uint64_t key;
        const ts_code **params;
    } * entries;
    int count;
    bool held;   /* they apply to the same launch whatever its other parameters are */
    bool frozen; /* runs only read them, so threads may share them */
} ts_choices;

typedef struct {
    const tilesim_graph *graph;
    const tilesim_arch *arch;
    const ts_code **params; /* per parameter: a value, or NULL */
    bool exact, quick, warm;
    bool time_only;  /* FLOPs and bytes may stay estimates, since nothing reports them */
    double clock_hz; /* 0 unless it is locked */
    ts_launch_mode launch;
    int copies;
    bool sustained; /* the run repeats without end, as in serving */
    ts_ignored_edges ignored;
    ts_choices *choices;
    ts_memo *memo; /* that outlasts the run, or NULL */
    ts_cancel cancel;
} ts_request;

/* Reads the options' definitions, overrides and flags. What the request points to is in `arena`. */
tilesim_status ts_request_make(ts_arena *arena, const tilesim_graph *graph,
                               const tilesim_arch *arch, const tilesim_options *options,
                               ts_request *request, tilesim_error **error);
/* Makes the report `kind` of what `analysis` finds for the options' request. */
typedef tilesim_status ts_analysis(ts_arena *arena, const ts_request *request,
                                   const tilesim_options *options, ts_doc doc,
                                   tilesim_error **error);
tilesim_status ts_report_on(const char *kind, ts_analysis *analysis, const tilesim_graph *graph,
                            const tilesim_arch *arch, const tilesim_options *options,
                            tilesim_report **report, tilesim_error **error);
/* The flags alone, with no parameter given and the GPU as it is. */
tilesim_status ts_request_init(ts_arena *arena, const tilesim_graph *graph,
                               const tilesim_arch *arch, const tilesim_options *options,
                               ts_request *request, tilesim_error **error);
tilesim_status ts_request_define(ts_arena *arena, ts_request *request, const char *name,
                                 const char *value, ts_where where, tilesim_error **error);
/* The same request with parameters and a GPU of its own, free to change. */
tilesim_status ts_request_copy(ts_arena *arena, const ts_request *from, ts_request *request,
                               tilesim_arch **arch, tilesim_error **error);
tilesim_status ts_constant_copy(ts_arena *arena, const ts_code **constant, tilesim_error **error);

/* Parts of the memo's keys. A graph is known by its address, so it must outlive the memo. */
uint64_t ts_mix_arch(uint64_t seed, const tilesim_arch *arch);
uint64_t ts_mix_workload(uint64_t seed, const tilesim_graph *graph, const ts_code *const *params);

/* The GPU at the clock that a run starts with: the locked one, or else the boost clock. */
static inline void ts_request_machine(const ts_request *request, ts_machine *machine) {
    ts_machine_init(machine, request->arch,
                    request->clock_hz ? request->clock_hz
                                      : ts_arch_number(request->arch, TS_KEY_SM_CLOCK));
}

/* Whether each launch is timed alone, and not as one of many in a row. */
static inline bool ts_is_timed_alone(ts_launch_mode mode) {
    return mode == TS_LAUNCH_ONCE || mode == TS_LAUNCH_SINGLE;
}
static inline bool ts_has_gaps(ts_launch_mode mode) {
    return mode != TS_LAUNCH_NONE && mode != TS_LAUNCH_ONCE;
}

#endif
