/* A kernel lowered for the engine: a list of steps for each member of each warp group of one
 * cluster. Every resident cluster runs this one plan on its own counters. */
#ifndef TS_EXEC_PLAN_H
#define TS_EXEC_PLAN_H

#include "model/cost.h"

/* Edges work through rings of marks. A tail posts when each iteration is, or will be, complete; a
 * head reads the mark of the iteration it needs. A ring is one mark that heads its list of waiters,
 * then `mask + 1` marks. */
typedef struct {
    int64_t posted; /* the iteration, plus 1 */
    ts_ticks time;
} ts_mark;

typedef struct {
    int32_t ring, mask;
    int depth;  /* of the loop whose iterations it counts */
    int offset; /* from the waiter's step in that loop to the iteration it needs */
    ts_ticks latency;
    int tail;
    bool order;
} ts_wait;

typedef struct {
    int32_t ring, mask;
    bool on_issue;
} ts_post;

typedef enum {
    TS_STEP_NODE,
    TS_STEP_ENTER,
    TS_STEP_NEXT,
    TS_STEP_POST, /* after a loop: tells the loop around it that a node's executions are complete */
    TS_STEP_END
} ts_step_kind;

typedef struct {
    ts_unit unit;
    ts_ticks ticks;
} ts_charge;

typedef struct ts_step {
    ts_step_kind kind;
    int depth, ahead; /* for a loop's steps: the loop's depth, and its nodes' largest `ahead` */
    int node, loop;
    const ts_code *when, *selector;
    /* The first `own_waits` keep the step from overwriting a mark that is still in the future. */
    ts_wait *waits;
    ts_post posts[2];
    int wait_count, own_waits, post_count;
    int latest;     /* where the member keeps this node's latest completion, or -1 */
    int jump;       /* ENTER: to its NEXT. NEXT: back to its ENTER. */
    int exit_posts; /* NEXT: the POST steps that follow */
    bool selective; /* ENTER: each node within runs on one member, the same in every iteration */
    bool asynchronous;
    bool varies; /* in useful size; otherwise that is `size` */
    double size;
    double share; /* of the node's execution that is this member's; 0 for a hidden node */
    ts_charge *charges;
    int charge_count, slices, lanes;
    ts_ticks least, issue, latency, service;
    int64_t part_offset, part_length; /* of a load's or store's tile */
    int64_t filled_elements;          /* of that part, if TMA pads it with zeros; else 0 */
} ts_step;

typedef struct {
    int rank, group, member;
    int first_warp;
    ts_step *steps;
    int step_count, latest_count;
} ts_program;

typedef struct {
    ts_program *programs;
    int program_count;
    int mark_count;
    int depth;      /* of the deepest loop */
    ts_cost *costs; /* per node */
} ts_plan;

/* Which edges the run leaves out, to show what they are worth. */
typedef enum { TS_IGNORE_NONE, TS_IGNORE_ORDER, TS_IGNORE_CROSS_GROUP } ts_ignored_edges;

/* 1, 2 or 4: how finely the kernel needs an SM's sub-cores told apart. */
int ts_lanes_needed(const ts_kernel *kernel);
tilesim_status ts_plan_make(ts_arena *arena, ts_plan *plan, const ts_machine *machine,
                            const ts_kernel *kernel, int lanes, ts_ignored_edges ignored,
                            tilesim_error **error);

#endif
