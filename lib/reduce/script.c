/* Spending a sample's executions. One place costs least, so the sample begins with that. If it is
 * still too long it loses waves and then trips, and if there is more to spend it gains places. */
#include "reduce/script.h"

#include "base/knob.h"
#include "reduce/schedule.h"
#include <math.h>

enum { OUTER_TRIPS = 6, CONDITION_PERIOD = 12, LONGEST_PERIOD = 1 << 10 };

/* Beyond this factor, the sample's tiles are too unlike the rest to be scaled to them. */
#define MOST_CROWDING 8.0

static int64_t common_period(int64_t a, int64_t b) {
    int64_t divisor = 1;
    ts_apply(TS_OP_GCD, a, b, &divisor);
    return a / divisor * b <= LONGEST_PERIOD ? a / divisor * b : a;
}

/* Selectors and conditions go round in short cycles, which a cut must not break. */
static int64_t period_of(const ts_kernel *kernel, int loop, int64_t kept) {
    uint64_t bit = ts_loop_bit(kernel->loops[loop].depth);
    int64_t period = 1;
    for (const ts_node *node = kernel->nodes; loop && node < TS_END(kernel->nodes, kernel->node_count);
         node++) {
        if (ts_graph_common_loop(kernel->graph, node->loop, loop) != loop)
            continue;
        if (node->selector && node->selector->depends & bit)
            period = common_period(period, kernel->groups[node->group].members);
        if (node->when && node->when->depends & bit)
            period = common_period(period, kept >= 4 * CONDITION_PERIOD ? CONDITION_PERIOD
                                           : kept >= 16                 ? 4
                                                                        : 1);
    }
    return period;
}

static int64_t pipeline_depth(const ts_kernel *kernel, int loop) {
    int64_t depth = 0;
    for (int i = 0; i < kernel->edge_count; i++)
        if (kernel->edges[i].loop == loop)
            depth = TS_MAX(depth, kernel->edges[i].distance);
    for (int i = 0; i < kernel->node_count; i++)
        if (kernel->nodes[i].loop == loop)
            depth = TS_MAX(depth, kernel->nodes[i].ahead);
    return depth;
}

/* `excess` is how many times too long the sample is, with the loops around this one cut. */
static void cut_loops(const ts_tasks *tasks, const ts_effort *effort, int index, double excess,
                      ts_cut *cuts) {
    const ts_kernel *kernel = tasks->kernel;
    const ts_loop *loop = &kernel->loops[index];
    bool is_innermost = true;
    for (int i = 0; i < loop->body.count; i++)
        is_innermost &= loop->body.items[i] >= 0;
    if (index && index != tasks->loop && excess > 1.25) {
        int64_t depth = pipeline_depth(kernel, index), trips = TS_MAX(loop->bound->range.high, 1);
        ts_cut *cut = &cuts[index];
        cut->least_trips = (is_innermost ? effort->least_trips : OUTER_TRIPS) + (int64_t)KNOB(deep, 3) * depth;
        cut->kept_share = 1 / excess;
        int64_t kept = TS_MAX(cut->least_trips, (int64_t)((double)trips / excess));
        /* A pipeline that waits for memory moves in bursts as long as it is deep. */
        cut->period = period_of(kernel, index, kept);
        if (2 * common_period(cut->period, TS_MAX(depth, 1)) <= kept)
            cut->period = common_period(cut->period, TS_MAX(depth, 1));
        excess *= fmin((double)kept / (double)trips, 1);
    }
    for (int i = 0; i < loop->body.count; i++)
        if (loop->body.items[i] < 0)
            cut_loops(tasks, effort, -loop->body.items[i], excess, cuts);
}

/* Scales the rates so that the sample asks as much of L2 and DRAM as the whole kernel does. */
static tilesim_status balance(ts_arena *arena, ts_panels *panels, const ts_traffic *traffic,
                              const ts_schedule *schedule, ts_rates *rates, tilesim_error **error) {
    const ts_tasks *tasks = panels->tasks;
    const ts_kernel *kernel = tasks->kernel;
    int nodes = kernel->node_count;
    ts_flow *planned;
    TS_NEW(arena, planned, nodes);
    for (int s = 0; s < schedule->count; s++) {
        const ts_representative *each = &schedule->representatives[s];
        for (int rank = 0; rank < kernel->cluster_ctas; rank++) {
            ts_panels_measure(panels, each->task, rank);
            for (int i = 0; i < nodes; i++) {
                const ts_rates *own = &rates[(size_t)s * (size_t)nodes + (size_t)i];
                ts_flow_add(&planned[i], &(ts_flow){.asked = 1, .missed = own->missed, .written_back = own->written_back},
                            panels->panels[i].bytes * each->stop->weight * each->stop->company);
            }
        }
    }
    for (int i = 0; i < nodes; i++) {
        const ts_flow *total = &traffic->totals[i];
        if (!planned[i].asked || panels->scattered[i] || !ts_is_within_task(tasks, kernel->nodes[i].loop))
            continue;
        double crowding = fmin(fmax(total->asked / planned[i].asked, 1 / MOST_CROWDING), MOST_CROWDING);
        double missed = planned[i].missed > 0 ? total->missed / (crowding * planned[i].missed) : 1,
               written_back = planned[i].written_back > 0
                                  ? total->written_back / (crowding * planned[i].written_back)
                                  : 1;
        for (int s = 0; s < schedule->count; s++) {
            ts_rates *own = &rates[(size_t)s * (size_t)nodes + (size_t)i];
            own->crowding = crowding;
            own->missed *= fmin(missed, MOST_CROWDING);
            own->written_back *= fmin(written_back, MOST_CROWDING);
        }
    }
    return ts_fault_report(&tasks->fault, error);
}

static tilesim_status add_rates(ts_arena *arena, ts_panels *panels, const ts_traffic *traffic,
                                const ts_schedule *schedule, tilesim_error **error) {
    int nodes = panels->tasks->kernel->node_count;
    ts_rates *rates;
    TS_NEW(arena, rates, (size_t)schedule->count * (size_t)nodes);
    for (int s = 0; s < schedule->count; s++) {
        const ts_representative *each = &schedule->representatives[s];
        ts_rates *own = &rates[(size_t)s * (size_t)nodes];
        ts_traffic_rates(traffic, nodes, each->first_task, each->end_task, own);
        each->stop->rates = own;
    }
    return balance(arena, panels, traffic, schedule, rates, error);
}

tilesim_status ts_write_script(ts_arena *arena, const ts_traffic_problem *problem,
                               const ts_cost *costs, ts_panels *panels, const ts_traffic *traffic,
                               const ts_effort *effort, int sm, ts_script *script,
                               tilesim_error **error) {
    ts_tasks *tasks = panels->tasks;
    const ts_kernel *kernel = problem->kernel;
    double waves = ceil((double)tasks->count / (double)tasks->wave),
           wave_visits = ts_visits_of(kernel, problem->work) / (double)tasks->count *
                         ceil((double)TS_MIN(tasks->wave, tasks->count) / tasks->places),
           affordable = fmin(effort->executions / wave_visits, 1e6);
    ts_schedule_size size = {.period = tasks->is_dealt ? period_of(kernel, tasks->loop, (int64_t)affordable) : 1,
                             .classes = 1,
                             .listed = effort->ctas,
                             .place = sm < 0 ? -1 : sm / kernel->cluster_ctas};
    size.waves = TS_MAX(TS_MAX(effort->least_waves, 2 * size.period + 1), (int64_t)affordable);
    if (sm < 0)
        size.classes = (int)fmax(fmin(affordable / waves, tasks->are_even ? KNOB(even, 1) : KNOB(ragged, 8)), 1);
    *script = (ts_script){.loop = tasks->loop};
    TS_NEW(arena, script->cuts, kernel->loop_count);
    cut_loops(tasks, effort, 0, fmin(waves, (double)size.waves) / affordable, script->cuts);
    ts_schedule schedule;
    TS_TRY(ts_schedule_tasks(arena, problem->machine, costs, tasks, size, script, &schedule, error));
    return add_rates(arena, panels, traffic, &schedule, error);
}
