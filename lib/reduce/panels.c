#include "reduce/panels.h"

#include <math.h>

enum { PROBES = 3, MOST_BLOCKS_PER_PANEL = 48 };

typedef enum { FIRST, LAST, MIDDLE, CORNERS } corner;

typedef struct ts_corners {
    ts_window at[CORNERS];
    double trips; /* 0 if the node does not run */
} corners;

void ts_tile_window(ts_tasks *tasks, const ts_node *node, ts_window *window) {
    const ts_access *access = node->access;
    ts_window_of(tasks->kernel, access, 0, access->extent[access->split_dimension], tasks->frame,
                 &tasks->fault, window);
}

static void find_corner(ts_panels *panels, const ts_loop *loop, corner which, double trips,
                        bool outside_too) {
    ts_tasks *tasks = panels->tasks;
    const ts_kernel *kernel = tasks->kernel;
    for (const int *item = loop->body.items; item < TS_END(loop->body.items, loop->body.count);
         item++) {
        if (*item < 0) {
            const ts_loop *inner = &kernel->loops[-*item];
            if (-*item == tasks->loop) {
                find_corner(panels, inner, which, 1, true);
                continue;
            }
            int64_t count = outside_too ? ts_eval(inner->bound, tasks->frame, &tasks->fault) : 0;
            if (count <= 0)
                continue;
            ts_loop_enter(inner, which == FIRST  ? 0
                                 : which == LAST ? count - 1
                                                 : count / 2, tasks->frame, &tasks->fault);
            find_corner(panels, inner, which, trips * (double)count, true);
            continue;
        }
        const ts_node *node = &kernel->nodes[*item];
        corners *found = &panels->corners[*item];
        if (!node->access || !outside_too || (which != FIRST && found->trips <= 1) ||
            (node->when && !ts_eval(node->when, tasks->frame, &tasks->fault)))
            continue;
        ts_tile_window(tasks, node, &found->at[which]);
        if (which == FIRST) {
            found->trips = trips;
            found->at[LAST] = found->at[FIRST];
        }
    }
}

static void span(const ts_kernel *kernel, const ts_node *node, const corners *found,
                 ts_panel *panel) {
    const ts_window *first = &found->at[FIRST], *last = &found->at[LAST];
    const ts_access *access = node->access;
    double most = (double)TS_MAX(first->elements, last->elements),
           elements = (found->trips - 1) * most + (double)TS_MIN(first->elements, last->elements);
    panel->bytes = ts_bytes_of(node->dtype, elements) / ts_node_multicast(kernel, node);
    panel->descends = false;
    panel->box.elements = 1;
    for (int i = 0; i < access->rank && access->tensor >= 0; i++) {
        int64_t size = kernel->tensors[access->tensor].shape[i];
        panel->box.start[i] = TS_MIN(TS_MIN(first->start[i], last->start[i]), size);
        panel->box.end[i] = TS_MIN(TS_MAX(first->end[i], last->end[i]), size);
        panel->box.elements *= panel->box.end[i] - panel->box.start[i];
        panel->descends |= last->start[i] < first->start[i];
    }
}

bool ts_panels_measure(ts_panels *panels, int64_t task, int rank) {
    ts_tasks *tasks = panels->tasks;
    const ts_kernel *kernel = tasks->kernel;
    for (int i = 0; i < kernel->node_count; i++)
        panels->corners[i].trips = panels->panels[i].bytes = 0;
    if (!ts_task_enter(tasks, task, rank))
        return false;
    bool outside_too = !tasks->loop || task < tasks->wave;
    find_corner(panels, kernel->loops, FIRST, 1, outside_too);
    find_corner(panels, kernel->loops, LAST, 1, outside_too);
    for (int i = 0; i < kernel->node_count; i++)
        if (panels->corners[i].trips)
            span(kernel, &kernel->nodes[i], &panels->corners[i], &panels->panels[i]);
    return true;
}

/* Whether the node's condition, or a trip count around it, changes within a task. */
static bool is_irregular(const ts_tasks *tasks, const ts_node *node) {
    const ts_loop *loops = tasks->kernel->loops;
    int depth = ts_is_within_task(tasks, node->loop) ? loops[tasks->loop].depth : 0;
    uint64_t depends = node->when ? node->when->depends : 0;
    for (const ts_loop *loop = &loops[node->loop]; loop->depth > depth; loop = &loops[loop->parent])
        depends |= loop->bound->depends;
    return depends >= 2 * ts_loop_bit(depth);
}

static bool makes_a_box(const ts_panels *panels, int index, double capacity_bytes) {
    const ts_kernel *kernel = panels->tasks->kernel;
    const ts_node *node = &kernel->nodes[index];
    const ts_panel *panel = &panels->panels[index];
    const ts_window *middle = &panels->corners[index].at[MIDDLE];
    if (panels->corners[index].trips <= 1 || node->access->tensor < 0)
        return true;
    for (int i = 0; i < node->access->rank && middle->elements; i++)
        if (middle->start[i] < panel->box.start[i] || middle->end[i] > panel->box.end[i])
            return false;
    double box_bytes = ts_bytes_of(node->dtype, (double)panel->box.elements),
           asked_bytes = panel->bytes * ts_node_multicast(kernel, node);
    /* A box that is gone through many times counts once, which holds only if L2 keeps it. */
    return box_bytes <= 1.25 * asked_bytes &&
           (box_bytes >= 0.4 * asked_bytes ||
            box_bytes * (double)panels->tasks->wave * kernel->cluster_ctas <= capacity_bytes / 4);
}

static void probe(ts_panels *panels, int64_t task, double capacity_bytes) {
    const ts_tasks *tasks = panels->tasks;
    const ts_kernel *kernel = tasks->kernel;
    if (!ts_panels_measure(panels, task, 0))
        return;
    find_corner(panels, kernel->loops, MIDDLE, 1, !tasks->loop || task < tasks->wave);
    for (int i = 0; i < kernel->node_count; i++) {
        if (!panels->panels[i].bytes)
            continue;
        panels->scattered[i] |= !makes_a_box(panels, i, capacity_bytes);
        panels->wave_bytes +=
            panels->panels[i].bytes * (double)tasks->wave * kernel->cluster_ctas / PROBES;
        for (int d = 0; d < kernel->nodes[i].access->rank; d++)
            panels->widest[i].end[d] = TS_MAX(panels->widest[i].end[d],
                                              panels->panels[i].box.end[d] - panels->panels[i].box.start[d]);
    }
}

tilesim_status ts_panels_init(ts_arena *arena, ts_panels *panels, ts_tasks *tasks,
                              double capacity_bytes, tilesim_error **error) {
    const ts_kernel *kernel = tasks->kernel;
    *panels = (ts_panels){.tasks = tasks};
    TS_NEW(arena, panels->panels, kernel->node_count);
    TS_NEW(arena, panels->widest, kernel->node_count);
    TS_NEW(arena, panels->scattered, kernel->node_count);
    TS_NEW(arena, panels->corners, kernel->node_count);
    probe(panels, 0, capacity_bytes);
    probe(panels, tasks->count / 2, capacity_bytes);
    probe(panels, tasks->count - 1, capacity_bytes);
    for (int i = 0; i < kernel->node_count; i++) {
        const ts_access *access = kernel->nodes[i].access;
        if (!access)
            continue;
        panels->has_scattered |= panels->scattered[i] |= is_irregular(tasks, &kernel->nodes[i]);
        for (int d = 0; d < access->rank && access->tensor >= 0; d++) {
            int64_t *extent = &panels->widest[i].end[d],
                    tile = TS_MIN(access->extent[d], kernel->tensors[access->tensor].shape[d]);
            *extent = TS_MAX(TS_MAX(panels->scattered[i] ? 0 : *extent, tile), 1);
        }
    }
    return ts_fault_report(&tasks->fault, error);
}

static void refine(const ts_access *access, const int64_t *widest, int slices,
                   ts_blocking *blocking) {
    int longest = 0;
    for (int d = 1; d < access->rank; d++)
        if (ts_cdiv(widest[d], TS_MAX(access->extent[d], 1)) >
            ts_cdiv(widest[longest], TS_MAX(access->extent[longest], 1)))
            longest = d;
    for (int d = 0; d < access->rank; d++) {
        int64_t tile = TS_MAX(access->extent[d], 1), extent = widest[d];
        if (d == longest && extent > tile)
            extent = TS_MIN(ts_cdiv(ts_cdiv(extent, tile), slices) * tile, extent);
        if (!blocking->extent[d] || extent < blocking->extent[d])
            blocking->extent[d] = extent;
    }
}

tilesim_status ts_panels_cut(ts_arena *arena, const ts_panels *panels, int slices,
                             ts_blocking **blockings, tilesim_error **error) {
    const ts_kernel *kernel = panels->tasks->kernel;
    TS_NEW(arena, *blockings, kernel->tensor_count);
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < kernel->node_count; i++) {
            const ts_access *access = kernel->nodes[i].access;
            if (!access || access->tensor < 0)
                continue;
            ts_blocking *blocking = &(*blockings)[access->tensor];
            if (pass == 0)
                refine(access, panels->widest[i].end, slices, blocking);
            else
                ts_coarsen_blocks(blocking, access->rank, panels->widest[i].end, MOST_BLOCKS_PER_PANEL);
        }
    return ts_count_blocks(kernel, *blockings, error);
}
