/* A whole run: a kernel or a graph of launches, its open choices, L2 between launches, the gaps of
 * the way it is launched, and the clock that the power limit leaves. */
#ifndef TS_ENGINE_RUN_H
#define TS_ENGINE_RUN_H

#include "document/doc.h"
#include "engine/engine.h"
#include "graph/launches.h"
#include <tilesim/run.h>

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
    bool exact, warm;
    double clock_hz; /* 0 unless it is locked */
    ts_launch_mode launch;
    int copies;
    bool sustained; /* the run repeats without end, as in serving */
    ts_ignored_edges ignored;
    ts_choices *choices;
    ts_cancel cancel;
} ts_request;

/* One simulated launch. */
typedef struct {
    const char *name;
    const ts_kernel *kernel;
    ts_outcome outcome;
    double times;
    double gap_ticks;
    uint64_t key;
    ts_remnants *before;
} ts_launch;

typedef struct {
    ts_launch *launches;
    int launch_count;
    const ts_code **params; /* as used */
    bool validated;
    ts_usage usage;
    ts_outcome total; /* without tallies */
    ts_remnants remnants;
} ts_pass;

struct tilesim_result {
    ts_arena arena;
    ts_request request;
    tilesim_graph *graph;
    tilesim_arch arch;
    ts_machine machine;
    ts_pass pass;
    double joules;
    const char **unused_keys;
    int unused_key_count;
};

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

tilesim_status ts_run(const ts_request *request, tilesim_result **result, tilesim_error **error);
tilesim_status ts_run_time_us(const ts_request *request, double *time_us, tilesim_error **error);

typedef enum { TS_PASS_SIMULATES, TS_PASS_SCREENS, TS_PASS_BOUNDS, TS_PASS_BINDS } ts_pass_kind;

/* sequence.c: goes through the launches once, from the L2 in `pass->remnants`. A pass that screens
 * samples more thinly. One that bounds leaves the bound in total.ticks, and a guess in
 * total.resident_ticks. One that binds only lists the kernels. */
tilesim_status ts_run_pass(ts_arena *arena, const ts_request *request, const ts_machine *machine,
                           ts_pass_kind kind, ts_pass *pass, tilesim_error **error);
/* The launches of a request with their choices made, and nothing simulated but to make them. */
tilesim_status ts_bind_request(ts_arena *arena, const ts_request *request, ts_pass *pass,
                               tilesim_error **error);
/* Runs a launch of a result again for an observer. */
tilesim_status ts_observe_launch(const tilesim_result *result, const ts_launch *launch,
                                 ts_observer *observer, tilesim_error **error);

void ts_add_launch(ts_outcome *total, const ts_launch *launch);

/* The busiest unit where the kernel runs, or -1 if none is busy enough to be the limit. */
int ts_bottleneck(const ts_outcome *outcome, double share_of_sms);
int ts_result_bottleneck(const tilesim_result *result);
double ts_share_of_sms(const ts_machine *machine, const ts_kernel *kernel);

static inline double ts_microseconds(const ts_machine *machine, double ticks) {
    return ts_seconds(machine, ticks) * 1e6;
}
static inline const char *ts_bottleneck_name(int unit) {
    return unit < 0 ? "latency" : ts_unit_names[unit];
}

#endif
