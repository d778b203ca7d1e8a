/* The traffic pass. The tasks of a wave run side by side, so the pass takes them as one round: it
 * lists their panels, each once however many CTAs share it, and sends them through the same cache as
 * the engine's, a slice of every panel at a time. Its cost follows the number of CTAs that it looks
 * at, and not the length of their loops. */
#include "reduce/traffic.h"

#include "base/knob.h"
#include <math.h>
#include <string.h>

enum { MOST_SLICES = 8, LEAST_WALKED = 16, WALKED_PER_CTA = 8 };

/* A box that some of a round's CTAs touch. */
typedef struct {
    ts_window box;
    double asked_bytes;
    int node;
    int slice; /* at which all of it is touched, or -1 if it is spread over them */
    uint32_t partitions;
    bool descends;
    /* For one that is spread: its blocks along the dimension that has most. */
    int along;
    int64_t first_block, blocks;
} visit;

typedef struct {
    const ts_traffic_problem *problem;
    const ts_kernel *kernel;
    ts_panels *panels;
    ts_cache cache;
    int slices;
    visit *visits;
    int visit_count, most_visits;
    int32_t *table; /* of visits, from 1, by their hash */
    uint64_t table_mask;
    uint32_t partition;       /* of the CTA at hand */
    int64_t walked, most_walked; /* steps of its scattered nodes */
    bool stopped_short;
} pass;

static bool is_same_box(const ts_window *a, const ts_window *b, int rank) {
    bool same = true;
    for (int i = 0; i < rank; i++)
        same &= a->start[i] == b->start[i] && a->end[i] == b->end[i];
    return same;
}

static void spread(const pass *state, visit *added) {
    const ts_access *access = state->kernel->nodes[added->node].access;
    const ts_blocking *blocking = &state->cache.views[access->tensor].blocking;
    for (int i = 0; i < access->rank; i++) {
        int64_t first = added->box.start[i] / blocking->extent[i],
                blocks = ts_cdiv(added->box.end[i], blocking->extent[i]) - first;
        if (blocks <= added->blocks)
            continue;
        added->along = i;
        added->first_block = first;
        added->blocks = blocks;
    }
}

static void add_visit(pass *state, int index, const ts_panel *panel, int slice) {
    const ts_access *access = state->kernel->nodes[index].access;
    bool is_shared = access->tensor >= 0 && !access->remote;
    uint64_t at = (uint64_t)index;
    for (int i = 0; is_shared && i < access->rank; i++)
        at = (at * 31 + (uint64_t)panel->box.start[i]) * UINT64_C(0x9E3779B97F4A7C15) + (uint64_t)panel->box.end[i];
    /* Those that name no tensor are new bytes each time, and go together in each slice. */
    at = ts_mix(at, (uint64_t)slice);
    for (at &= state->table_mask; state->table[at]; at = (at + 1) & state->table_mask) {
        visit *same = &state->visits[state->table[at] - 1];
        if (same->node == index && same->slice == slice &&
            (!is_shared || is_same_box(&same->box, &panel->box, access->rank))) {
            same->asked_bytes += panel->bytes;
            same->partitions |= state->partition;
            return;
        }
    }
    visit *added = &state->visits[state->visit_count++];
    state->table[at] = state->visit_count;
    *added = (visit){.box = panel->box,
                     .asked_bytes = panel->bytes,
                     .node = index,
                     .slice = slice,
                     .partitions = state->partition,
                     .descends = panel->descends};
    if (is_shared && slice < 0)
        spread(state, added);
}

static void walk_scattered(pass *state, const ts_loop *loop, bool outside_too) {
    ts_tasks *tasks = state->panels->tasks;
    const ts_kernel *kernel = state->kernel;
    for (const int *item = loop->body.items; item < TS_END(loop->body.items, loop->body.count);
         item++) {
        if (*item < 0 && -*item == tasks->loop) {
            walk_scattered(state, &kernel->loops[-*item], true);
        } else if (*item < 0 && outside_too) {
            const ts_loop *inner = &kernel->loops[-*item];
            int64_t trips = ts_eval(inner->bound, tasks->frame, &tasks->fault), i = 0;
            for (; i < trips && state->walked < state->most_walked; i++, state->walked++) {
                ts_loop_enter(inner, i, tasks->frame, &tasks->fault);
                walk_scattered(state, inner, true);
            }
            state->stopped_short |= i < trips;
        } else if (outside_too && state->panels->scattered[*item]) {
            const ts_node *node = &kernel->nodes[*item];
            ts_panel tile = {0};
            if (node->when && !ts_eval(node->when, tasks->frame, &tasks->fault))
                continue;
            ts_tile_window(tasks, node, &tile.box);
            tile.bytes =
                ts_bytes_of(node->dtype, (double)tile.box.elements) / ts_node_multicast(kernel, node);
            if (state->visit_count >= state->most_visits)
                state->stopped_short = true;
            else if (tile.bytes)
                add_visit(state, *item, &tile,
                          (int)TS_MIN(state->walked * state->slices / state->most_walked, state->slices - 1));
        }
    }
}

static void list_cta(pass *state, int64_t task, int rank) {
    const ts_kernel *kernel = state->kernel;
    ts_panels *panels = state->panels;
    const ts_tasks *tasks = panels->tasks;
    if (!ts_panels_measure(panels, task, rank))
        return;
    for (int i = 0; i < kernel->node_count; i++) {
        const ts_panel *panel = &panels->panels[i];
        if (!panel->bytes || panels->scattered[i])
            continue;
        /* A box far larger than what is asked of it is one that the probes did not foresee. */
        if (ts_bytes_of(kernel->nodes[i].dtype, (double)panel->box.elements) >
            4 * panel->bytes * ts_node_multicast(kernel, &kernel->nodes[i]))
            state->stopped_short = true;
        else
            add_visit(state, i, panel, -1);
    }
    state->walked = 0;
    if (panels->has_scattered)
        walk_scattered(state, kernel->loops, !tasks->loop || task < tasks->wave);
}

/* Narrows a visit's box to its blocks in this slice. Returns the share of the box that is left. */
static double slice_of(const pass *state, const visit *each, int slice, ts_window *window) {
    const ts_node *node = &state->kernel->nodes[each->node];
    *window = each->box;
    if (each->slice >= 0)
        return each->slice == slice;
    if (!each->blocks)
        return 1.0 / state->slices;
    if (each->blocks == 1)
        return slice == (node->op == TS_LOAD ? 0 : state->slices - 1);
    int64_t extent = state->cache.views[node->access->tensor].blocking.extent[each->along];
    int at = each->descends ? state->slices - 1 - slice : slice, along = each->along;
    int64_t first = each->first_block + ts_cdiv(at * each->blocks, state->slices),
            end = each->first_block + ts_cdiv((at + 1) * each->blocks, state->slices),
            length = window->end[along] - window->start[along];
    window->start[along] = TS_MAX(window->start[along], first * extent);
    window->end[along] = TS_MIN(window->end[along], end * extent);
    int64_t left = TS_MAX(window->end[along] - window->start[along], 0);
    window->elements = window->elements / length * left;
    return (double)left / (double)length;
}

static void touch(pass *state, const visit *each, int slice, ts_flow *flow) {
    const ts_node *node = &state->kernel->nodes[each->node];
    ts_window window;
    double asked = each->asked_bytes * slice_of(state, each, slice, &window), bytes = asked;
    flow->asked += asked;
    if (!asked || node->access->remote || !window.elements)
        return;
    ts_cache_access access;
    ts_cache_access_begin(&access, node->access->tensor, node, each->partitions);
    if (node->access->tensor < 0) {
        /* Each CTA's bytes are read in one partition. */
        access.partitions = 1;
        ts_cache_pass_through(&state->cache, asked, &access);
    } else {
        bytes = ts_bytes_of(node->dtype, (double)window.elements);
        ts_cache_touch(&state->cache, &window, &access);
    }
    flow->missed += access.missed_bytes;
    flow->waiting += asked * access.missed_bytes / bytes;
    flow->written_back += access.written_back_bytes;
    flow->brought += access.new_bytes;
    flow->dirtied += access.dirtied_bytes;
}

static void run_round(pass *state, int64_t first, const ts_round *round) {
    const ts_tasks *tasks = state->panels->tasks;
    int partitions = (int)state->problem->machine->value[TS_KEY_L2_PARTITIONS];
    state->visit_count = 0;
    memset(state->table, 0, (state->table_mask + 1) * sizeof *state->table);
    for (int64_t task = first; task < round->end_task; task++) {
        state->partition = 1u << (task % tasks->wave % tasks->places % partitions);
        for (int rank = 0; rank < state->kernel->cluster_ctas; rank++)
            list_cta(state, task, rank);
    }
    for (int slice = 0; slice < state->slices; slice++)
        for (const visit *each = state->visits; each < state->visits + state->visit_count; each++)
            touch(state, each, slice, &round->flows[each->node]);
}

/* The order within a round matters only if it evicts something that is wanted again. */
static int count_slices(const ts_traffic_problem *problem, const ts_panels *panels) {
    bool wants_again = panels->tasks->count > panels->tasks->wave || panels->has_scattered;
    for (int i = 0; problem->cached && i < problem->cached->count; i++)
        wants_again |= problem->cached->items[i].memory != TS_FOREIGN;
    double slices = ceil(MOST_SLICES * panels->wave_bytes / problem->machine->value[TS_KEY_L2_SIZE]);
    return wants_again ? (int)fmin(fmax(slices, 1), KNOB(slices, MOST_SLICES)) : 1;
}

static tilesim_status open_pass(ts_arena *arena, pass *state, int64_t round_ctas, int64_t all_ctas,
                                tilesim_error **error) {
    const ts_traffic_problem *problem = state->problem;
    const ts_kernel *kernel = state->kernel;
    const double *value = problem->machine->value;
    int64_t accesses = 0, scattered = 0;
    for (int i = 0; i < kernel->node_count; i++) {
        accesses += kernel->nodes[i].access != NULL;
        scattered += state->panels->scattered[i];
    }
    state->slices = count_slices(problem, state->panels);
    state->most_visits = (int)(scattered ? round_ctas * TS_MIN(scattered, 4) * (state->most_walked + 1) : 0);
    int64_t visits = state->most_visits + round_ctas * accesses;
    for (state->table_mask = 1; state->table_mask < 2 * (uint64_t)visits;)
        state->table_mask = 2 * state->table_mask + 1;
    TS_NEW(arena, state->visits, visits);
    TS_NEW(arena, state->table, state->table_mask + 1);
    ts_blocking *blockings;
    TS_TRY(ts_panels_cut(arena, state->panels, state->slices, &blockings, error));
    state->cache = ts_cache_make(value[TS_KEY_L2_SIZE], (int)value[TS_KEY_L2_PARTITIONS], problem->cached);
    double touches = (double)visits * state->slices * ceil((double)all_ctas / (double)round_ctas);
    TS_TRY(ts_cache_add_kernel(&state->cache, arena, kernel, problem->memories, blockings,
                               touches / (double)round_ctas, error));
    state->cache.wanted_lines = fmin(state->cache.wanted_lines, 4 * touches);
    return ts_cache_open(&state->cache, arena, error);
}

/* A panel's bytes are read off its corners, which misjudges tiles that are masked in between. */
static void match_count(const ts_traffic_problem *problem, ts_traffic *traffic) {
    for (int i = 0; i < problem->kernel->node_count && problem->work_is_exact; i++) {
        ts_flow *total = &traffic->totals[i];
        double counted = ts_counted_bytes(problem, i);
        if (counted < total->asked) {
            ts_flow whole = *total;
            *total = (ts_flow){0};
            ts_flow_add(total, &whole, counted / whole.asked);
        }
        total->asked = counted;
    }
}

tilesim_status ts_find_traffic(ts_arena *arena, const ts_traffic_problem *problem,
                               ts_panels *panels, int64_t ctas, ts_traffic *traffic,
                               tilesim_error **error) {
    const ts_kernel *kernel = problem->kernel;
    ts_tasks *tasks = panels->tasks;
    int size = kernel->cluster_ctas;
    /* A kernel that is only a little too long is worth following to its end. */
    int64_t followed = TS_MAX(ctas / size, 2);
    followed = tasks->count <= followed + followed / 2 ? tasks->count : followed;
    int64_t round = followed == tasks->count ? TS_MIN(tasks->wave, followed)
                                             : TS_MIN(tasks->wave, followed / 2);
    followed = followed == tasks->count ? followed : followed / round * round;
    pass state = {.problem = problem,
                  .kernel = kernel,
                  .panels = panels,
                  .most_walked = TS_MAX(WALKED_PER_CTA * ctas / (round * size), LEAST_WALKED)};
    TS_TRY(open_pass(arena, &state, round * size, followed * size, error));
    *traffic = (ts_traffic){0};
    TS_NEW(arena, traffic->totals, kernel->node_count);
    for (int64_t first = 0, walked = 0;; first += round, walked += state.walked * round * size) {
        bool stops = first >= followed || state.stopped_short || walked > 2 * WALKED_PER_CTA * ctas;
        if (stops && first >= tasks->count && !state.stopped_short)
            break;
        ts_round added = {.end_task = stops ? tasks->count : TS_MIN(first + round, followed)};
        TS_NEW(arena, added.flows, kernel->node_count);
        TS_PUSH(arena, traffic->rounds, traffic->round_count, added);
        TS_TRY(ts_fault_report(&tasks->fault, error));
        if (stops)
            return ts_infer_traffic(arena, problem, &state.cache, traffic, error);
        run_round(&state, first, &added);
        for (int i = 0; i < kernel->node_count; i++)
            ts_flow_add(&traffic->totals[i], &added.flows[i], 1);
    }
    TS_TRY(ts_fault_report(&tasks->fault, error));
    match_count(problem, traffic);
    return ts_cache_summarise(&state.cache, arena, &traffic->cached, error);
}

void ts_traffic_rates(const ts_traffic *traffic, int node_count, int64_t first, int64_t end,
                      ts_rates *rates) {
    for (int i = 0; i < node_count; i++) {
        ts_flow sum = {0};
        int64_t begin = 0;
        for (const ts_round *round = traffic->rounds;
             round < traffic->rounds + traffic->round_count && begin < end && traffic->totals[i].asked;
             begin = round++->end_task)
            if (round->end_task > first && round->end_task > begin)
                ts_flow_add(&sum, &round->flows[i],
                            (double)(TS_MIN(end, round->end_task) - TS_MAX(first, begin)) /
                                (double)(round->end_task - begin));
        if (!sum.asked)
            sum = traffic->totals[i];
        double per_byte = sum.asked > 0 ? 1 / sum.asked : 0;
        rates[i] = (ts_rates){sum.missed * per_byte, sum.written_back * per_byte,
                              sum.waiting * per_byte, 1};
    }
}
