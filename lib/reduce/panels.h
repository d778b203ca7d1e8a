/* A panel is all that one node of one CTA moves in a task, where that is a box: a GEMM's strip of
 * A, or one head's keys. It follows from the loops' first and last iterations, whatever their
 * length. */
#ifndef TS_REDUCE_PANELS_H
#define TS_REDUCE_PANELS_H

#include "model/blocks.h"
#include "reduce/tasks.h"

enum { TS_SMALL_TENSOR_BYTES = 1 << 20 }; /* too small for its misses to matter */

typedef struct {
    ts_window box;
    double bytes;  /* that the CTA asks for: less than the box by a multicast, more by repeats */
    bool descends; /* it goes through the box from the far end */
} ts_panel;

/* A load or a store. */
typedef struct {
    const ts_node *node;
    int index;                               /* of the node */
    const ts_loop *loops[TS_MAX_LOOP_DEPTH]; /* around it within a task, the outermost first */
    int loop_count;
    bool in_every_task; /* and not once in each CTA, outside the tasks' loop */
    bool is_scattered;  /* its accesses make no box, and must be taken one by one */
    int64_t
        widest[TS_MAX_RANK]; /* of the boxes that were probed, or of a tile if it is scattered */
    double probed_bytes;
    ts_panel probed; /* the latest */
} ts_mover;

typedef struct {
    ts_tasks *tasks;
    ts_mover *movers;
    int count;
    bool has_scattered;
    bool has_offset;   /* two nodes of a task take different parts of one tensor */
    double wave_bytes; /* about what one wave asks for */
} ts_panels;

/* Probes a few tasks to see which nodes make boxes. */
tilesim_status ts_panels_init(ts_arena *arena, ts_panels *panels, ts_tasks *tasks,
                              double capacity_bytes, tilesim_error **error);
/* The loop within a task that loads most, or -1. */
int ts_main_loop(const ts_panels *panels);
/* Blocks as coarse as the panels allow, with up to `slices` along each panel of that loop. */
tilesim_status ts_panels_cut(ts_arena *arena, const ts_panels *panels, int slices,
                             ts_blocking **blockings, tilesim_error **error);

/* These work on the CTA that the tasks' frame is at. The key is the same for CTAs whose panels are,
 * and costs less than measuring one. It is 0 if the node does not run. */
uint64_t ts_panel_key(ts_tasks *tasks, const ts_mover *mover);
void ts_panel_measure(ts_tasks *tasks, const ts_mover *mover, ts_panel *panel);
/* The whole tile of one execution. */
void ts_tile_window(ts_tasks *tasks, const ts_node *node, ts_window *window);

/* Nodes outside the tasks' loop go with the first wave. */
static inline bool ts_moves_in(const ts_tasks *tasks, const ts_mover *mover, int64_t task) {
    return mover->in_every_task || task < tasks->wave;
}

#endif
