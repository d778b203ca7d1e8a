/* Simulating one launch of one kernel. */
#ifndef TS_ENGINE_ENGINE_H
#define TS_ENGINE_ENGINE_H

#include "engine/plan.h"
#include "graph/work.h"
#include "model/l2.h"
#include "options/options.h"

/* Summed per node, over every member and CTA. Times are in ticks. */
typedef enum {
    TS_TALLY_EXECUTIONS,
    TS_TALLY_SIZE, /* useful, as in ts_node_work */
    TS_TALLY_WORKING,
    TS_TALLY_WAITING_FOR_DATA,
    TS_TALLY_WAITING_ON_ORDER,
    TS_TALLY_WAITING_FOR_UNIT,
    TS_TALLY_BYTES,
    TS_TALLY_MISSED_BYTES,
    TS_TALLY_FIRST_MISSED_BYTES,
    TS_TALLY_DIRTIED_BYTES,
    TS_TALLY_PATH_TICKS, /* of the unit whose load varies by path: in_flight, or the NoC */
    TS_TALLIES
} ts_tally_kind;

typedef struct {
    double of[TS_TALLIES];
} ts_tally;

/* One member's execution of one node, as an observer sees it. */
typedef struct {
    int node, member, sm, slot, rank;
    int64_t iteration;
    ts_ticks started_at, freed_at, done_at;
    int64_t cause; /* what the observer returned for the execution that let this one start, or 0 */
    bool caused_by_edge;
} ts_execution;

/* Called with NULL as a run begins, which may be more than once. */
typedef struct ts_observer {
    int64_t (*observe)(struct ts_observer *observer, const ts_execution *execution);
} ts_observer;

typedef struct {
    bool exact;
    double budget; /* executions that fast-forward aims to simulate; 0 for the default */
    ts_ignored_edges ignored;
    const ts_remnants *remnants; /* NULL for a cold L2 */
    ts_observer *observer;
    ts_cancel cancel;
} ts_launch_settings;

typedef struct {
    double ticks;
    double busy_ticks[TS_UNITS]; /* of the mean instance of each unit */
    double flops, executed_flops, vector_flops;
    double executions, simulated_executions;
    double read_bytes, written_bytes; /* that the SMs asked for */
    double dram_read_bytes, dram_write_bytes;
    double core_joules, dram_joules;
    double resident_ticks; /* summed over CTAs */
    ts_tally *tallies;
    ts_remnants remnants;
} ts_outcome;

/* The outcome's arrays live in the kernel's arena. */
tilesim_status ts_simulate_kernel(const ts_machine *machine, const ts_kernel *kernel,
                                  const ts_launch_settings *settings, ts_outcome *outcome,
                                  tilesim_error **error);

/* From the tallies: the units' busy time, FLOPs, bytes and energy. */
void ts_account(const ts_machine *machine, const ts_kernel *kernel, const ts_cost *costs,
                ts_outcome *outcome);
/* The tallies that follow from the counted work alone, with no time and no misses. */
void ts_tally_from_work(const ts_kernel *kernel, int index, ts_node_work work, ts_tally *tally);
/* Both steps for a whole kernel. */
tilesim_status ts_account_work(const ts_machine *machine, const ts_kernel *kernel,
                               const ts_node_work *work, ts_cost **costs, ts_outcome *outcome,
                               tilesim_error **error);
/* A time that no run of the kernel beats, and a rough guess at the real one. */
tilesim_status ts_bound_kernel(const ts_machine *machine, const ts_kernel *kernel,
                               double *least_ticks, double *likely_ticks, tilesim_error **error);

#endif
