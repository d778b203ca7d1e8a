/* A launch's tile graph while it is drawn up: its nodes in the order of the program. */
#ifndef TS_TILES_DRAFT_H
#define TS_TILES_DRAFT_H

#include "profile/profile.h"
#include "tiles/price.h"

typedef enum {
    TS_DRAFT_WORK,
    TS_DRAFT_LOAD,
    TS_DRAFT_COPY, /* by cp.async */
    TS_DRAFT_STORE,
    TS_DRAFT_ATOMIC,
    TS_DRAFT_FENCE,
    TS_DRAFT_BARRIER,
    TS_DRAFT_LOOP,
    TS_DRAFT_LOOP_END
} ts_draft_kind;

/* Its figures are of one execution by all of a CTA's warps, and of the warp that takes longest. */
typedef struct {
    ts_draft_kind kind;
    ts_source_line source;
    int last_line;
    int loop;      /* the node that opens the one around it, or -1 */
    int64_t trips; /* of a loop */

    ts_instruction_price work;     /* its FLOPs are of all lanes */
    double own_issue;              /* of the longest warp */
    const ts_instruction *product; /* one of its tensor instructions, or NULL */
    int *awaited, awaited_count;   /* the loads whose values it is the first to use */
    bool waits_for_copies;
    int pending_groups; /* that it leaves in flight, if it does */

    ts_traffic_of_site *traffic;
    double waits; /* the share of its executions in which the longest warp has it */
    double wait_shares[TS_DISTANCES]; /* of those that wait for data from no further than this */
    bool is_awaited;                  /* of a load: nothing later need wait for it */
    bool is_answered;                 /* of an atomic whose result is used */
    int group;                        /* of a copy: how many commits came before it */
} ts_draft_node;

typedef struct {
    ts_arena arena;
    const ts_profile *profile;
    ts_draft_node *nodes;
    int node_count;
    int class_starts[TS_MOST_CLASSES + 1];
    int first_open;                /* the first node that later work may join */
    ts_instruction_price **prices; /* per function of the module */
    ts_instruction_price total;    /* of the whole grid */
    double warp_instructions;      /* of PTX */
    double code_instructions;      /* that ran at least once */
} ts_draft;

/* One function at one place in the graph. */
typedef struct {
    ts_draft *draft;
    const ts_function *function;
    int loop;
    int *loaded_by; /* per register: the load that it waits for, plus 1 */
    int commits;
} ts_draft_scope;

/* How much of a block falls in one execution of the graph's loop around it. */
typedef struct {
    double warps, lanes, critical;
} ts_block_share;

/* structure.c. Release the draft's arena even if this fails. */
tilesim_status ts_draw_up(const ts_profile *profile, ts_draft *draft, tilesim_error **error);
tilesim_status ts_add_node(ts_draft_scope *scope, ts_draft_kind kind, ts_source_line source,
                           ts_draft_node **node, tilesim_error **error);
/* schedule.c */
tilesim_status ts_schedule_block(ts_draft_scope *scope, int block, ts_block_share share,
                                 tilesim_error **error);
/* price_as_run.c: of one warp at the instruction. */
ts_instruction_price ts_price_as_run(const ts_draft *draft, const ts_function *function, int index);
void ts_add_price(ts_instruction_price *to, const ts_instruction_price *from, double warps,
                  double lanes);
/* dot.c */
void ts_write_draft(ts_text *text, const ts_draft *draft, const char *name, int thread_registers);

#endif
