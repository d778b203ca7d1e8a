/* What L2 makes of a kernel's accesses, found without timing them. */
#ifndef TS_REDUCE_TRAFFIC_H
#define TS_REDUCE_TRAFFIC_H

#include "exec/simulate.h"
#include "graph/work.h"
#include "model/cache.h"
#include "reduce/effort.h"
#include "reduce/panels.h"

/* One node's bytes over some tasks. */
typedef struct {
    double asked, missed, written_back;
    double waiting; /* of those asked for: missed, or asked for together with one that missed */
    double brought; /* into a line: missed, first written, or left by an earlier launch */
    double dirtied;
    double in_l1, far; /* found in L1; come through another partition of L2 */
} ts_flow;

typedef struct {
    int node_count, round_count;
    int64_t round_tasks, tasks; /* in each round but the last, and in all */
    ts_flow *totals;            /* per node, and then the same for each round */
    ts_contents cached;         /* what the kernel leaves of its own */
    bool is_doubtful;           /* it is inferred, of a tensor that is not gone through evenly */
} ts_traffic;

/* A kernel and the L2 that it finds. */
typedef struct {
    const ts_machine *machine;
    const ts_kernel *kernel;
    const int *memories;
    const ts_contents *cached;
    const ts_node_work *work;
    bool work_is_exact;
    const ts_cost *costs;
    const ts_drift *drifts; /* per node, or NULL */
} ts_traffic_problem;

/* Follows the first CTAs and infers the rest, or where that is doubtful follows them all. */
tilesim_status ts_find_traffic(ts_arena *arena, const ts_traffic_problem *problem,
                               ts_panels *panels, const ts_effort *effort, ts_traffic *traffic,
                               tilesim_error **error);
/* Sets each node's rates to their means over the tasks from `first` up to `end`. */
void ts_traffic_rates(const ts_traffic *traffic, int64_t first, int64_t end, ts_rates *rates);

/* footprint.c: sets the totals and what is cached from the rounds, which stopped short, and gives
 * the remainder to the last round. `cache` is as the others left it. */
tilesim_status ts_infer_traffic(ts_arena *arena, const ts_traffic_problem *problem,
                                const ts_cache *cache, ts_traffic *traffic, tilesim_error **error);

/* l1_hits.c: the share of each node's bytes that L1 has, from walking a few tasks tile by tile. */
tilesim_status ts_find_l1_shares(ts_arena *arena, const ts_traffic_problem *problem,
                                 ts_tasks *tasks, double *shares, tilesim_error **error);

static inline ts_flow *ts_round_flows(const ts_traffic *traffic, int round) {
    return &traffic->totals[(size_t)(round + 1) * (size_t)traffic->node_count];
}

static inline double ts_counted_bytes(const ts_traffic_problem *problem, int index) {
    const ts_node *node = &problem->kernel->nodes[index];
    return node->access ? ts_bytes_of(node->dtype, problem->work[index].size) /
                              ts_node_multicast(problem->kernel, node)
                        : 0;
}

static inline void ts_flow_add(ts_flow *sum, const ts_flow *part, double times) {
    sum->asked += times * part->asked;
    sum->missed += times * part->missed;
    sum->written_back += times * part->written_back;
    sum->waiting += times * part->waiting;
    sum->brought += times * part->brought;
    sum->in_l1 += times * part->in_l1;
    sum->far += times * part->far;
    sum->dirtied += times * part->dirtied;
}

#endif
