/* The engine's state while a kernel runs. Its size follows the GPU's, not the problem's. */
#ifndef TS_ENGINE_STATE_H
#define TS_ENGINE_STATE_H

#include "base/heap.h"
#include "engine/sampling.h"
#include "model/dram.h"
#include "model/noc.h"

typedef struct {
    ts_ticks sub_core[TS_SUB_CORE_UNITS][TS_SUB_CORES];
    ts_ticks free_at[TS_SM_UNITS];
    ts_ticks next_launch_at;
    uint32_t partition;
} ts_sm;

/* Where a member stands in one of the loops around it. */
typedef struct {
    int64_t step, trips;
    int64_t phase;  /* iterations of earlier entries */
    int64_t framed; /* the iteration whose variables are in the frame */
    int64_t taken;
    ts_sample_window window;
    double weight; /* of this step, the loops around it included */
} ts_level;

enum { TS_TAKE_DEPTH = 4 }; /* draws that a cluster's first member may be ahead of its last */

/* A place for one cluster, and the cluster now in it. */
typedef struct ts_slot {
    ts_sm *sms;
    ts_ticks *links;
    ts_mark *marks;
    struct ts_member *members;
    int running;
    int64_t cluster;
    ts_ticks dispatched_at, finished_at;
    int64_t last_cause;
    struct {
        int64_t item;
        double weight;
        int unread;
    } draws[TS_TAKE_DEPTH];
    int64_t draw_count, draw_waiters;
    /* For fast-forward. */
    double item_weight, weight, skipped_ticks;
    ts_ticks weighed_at, entered_at;
} ts_slot;

/* One member of one warp group of one resident CTA. */
typedef struct ts_member {
    const ts_step *step;
    int next_wait, wait_end;
    int slices_left;
    bool skips, waited_on_order, paces;
    ts_ticks free_at, ready_at, horizon;
    int64_t id, next_waiter;
    ts_level *levels;
    int64_t *frame, *phases;
    ts_ticks *latest;
    ts_slot *slot;
    ts_sm *sm;
    const ts_program *program;
    int first_lane;
    const ts_mark *cause; /* the mark that it waited longest for, or NULL */
    /* For an observer. */
    int64_t last_execution, edge_cause, *latest_executions;
} ts_member;

typedef struct {
    const ts_machine *machine;
    const ts_kernel *kernel;
    const ts_launch_settings *settings;
    const ts_plan *plan;
    const ts_sampling *sampling;
    ts_ticks now, end;
    ts_heap events; /* a member's id, or member_count plus a slot's index for a cluster's exit */
    ts_member *members;
    ts_slot *slots;
    ts_sm *sms;
    ts_mark *marks;
    int64_t *mark_executions; /* for an observer: who posted each mark */
    int member_count, slot_count, busy_slots, take_readers;
    ts_ticks free_at[TS_UNITS];
    ts_dram dram;
    ts_l2 l2;
    int64_t next_cluster, next_taken;
    ts_fault fault;
    const ts_node *misused; /* it named a member or a peer that does not exist */
    int64_t misused_value;
    ts_tally *tallies;
    double written_back_bytes, resident_ticks;
    ts_skipped skipped;
    double excess_weight; /* summed over busy slots */
    ts_ticks weighed_at;
} ts_engine;

/* The times of one execution. */
typedef struct {
    ts_ticks freed_at, done_at;
    ts_ticks working; /* of the time until freed_at, what it would have taken alone */
} ts_timing;

/* member.c: follows the member's program until it must wait. */
void ts_member_advance(ts_engine *engine, ts_member *member);
/* Its waits are over: runs the step, and goes on. */
void ts_member_resume(ts_engine *engine, ts_member *member);

/* execute.c: books the units for the member's step, and fills in what it moved. */
ts_timing ts_execute_on_chip(ts_engine *engine, ts_member *member, ts_tally *tally);
ts_timing ts_execute_transfer(ts_engine *engine, ts_member *member, ts_tally *tally);

/* dispatch.c */
tilesim_status ts_dispatch_init(ts_engine *engine, tilesim_error **error);
void ts_dispatch_fill(ts_engine *engine, ts_slot *slot, ts_ticks delay);
void ts_dispatch_retire(ts_engine *engine, ts_slot *slot);
void ts_slot_reweigh(ts_engine *engine, ts_slot *slot, double weight);

/* deadlock.c */
tilesim_status ts_report_deadlock(const ts_engine *engine, tilesim_error **error);

#endif
