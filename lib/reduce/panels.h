/* A panel is all that one node of one CTA moves in a task, where that is a box: a GEMM's strip of A,
 * or one head's keys. It follows from the loops' first and last iterations, whatever their length. */
#ifndef TS_REDUCE_PANELS_H
#define TS_REDUCE_PANELS_H

#include "model/blocks.h"
#include "reduce/tasks.h"

typedef struct {
    ts_window box;
    double bytes;  /* that the CTA asks for: less than the box by a multicast, more by repeats */
    bool descends; /* it goes through the box from the far end */
} ts_panel;

typedef struct {
    ts_tasks *tasks;
    /* Per node. */
    ts_panel *panels;  /* of the CTA last measured */
    ts_window *widest; /* of the boxes that were probed, or one tile if the node is scattered */
    bool *scattered;   /* its accesses make no box, and must be taken one by one */
    bool has_scattered;
    double wave_bytes; /* about what one wave asks for */
    struct ts_corners *corners;
} ts_panels;

/* Probes a few tasks to see which nodes make boxes. */
tilesim_status ts_panels_init(ts_arena *arena, ts_panels *panels, ts_tasks *tasks,
                              double capacity_bytes, tilesim_error **error);
/* Leaves the tasks' frame at this CTA. Nodes outside the tasks' loop go with the first wave. */
bool ts_panels_measure(ts_panels *panels, int64_t task, int rank);
/* Blocks as coarse as the panels allow, with up to `slices` along each. */
tilesim_status ts_panels_cut(ts_arena *arena, const ts_panels *panels, int slices,
                             ts_blocking **blockings, tilesim_error **error);
/* The whole tile of a node's execution in the tasks' frame. */
void ts_tile_window(ts_tasks *tasks, const ts_node *node, ts_window *window);

#endif
