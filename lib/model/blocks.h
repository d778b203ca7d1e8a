/* Cutting each tensor into blocks, the grain at which L2 and the locality analysis track it. */
#ifndef TS_MODEL_BLOCKS_H
#define TS_MODEL_BLOCKS_H

#include "graph/kernel.h"

typedef struct {
    int64_t extent[TS_MAX_RANK], count[TS_MAX_RANK];
    int64_t blocks, first_key; /* keys number the blocks of all tensors */
    int64_t sector_elements; /* if a block's rows are lines, which fill sector by sector; else 0 */
} ts_blocking;

/* The elements of a tensor that one access moves: from `start` up to `end` in each dimension. */
typedef struct {
    int64_t start[TS_MAX_RANK], end[TS_MAX_RANK];
    int64_t elements;
} ts_window;

/* A block is as small as the smallest tile that touches its tensor. */
tilesim_status ts_choose_blocks(ts_arena *arena, const ts_kernel *kernel, ts_blocking **blockings,
                                tilesim_error **error);
/* Doubles the blocks until a box of these extents covers few enough of them. */
void ts_coarsen_blocks(ts_blocking *blocking, int rank, const int64_t *extents, int most_blocks);
/* For a cache, whose grain is no finer than a line. */
tilesim_status ts_widen_blocks(const ts_kernel *kernel, ts_blocking *blockings,
                               tilesim_error **error);
/* Fills in the rest of each tensor's blocking from its extents. */
tilesim_status ts_count_blocks(const ts_kernel *kernel, ts_blocking *blockings,
                               tilesim_error **error);

/* The share of a tile along its split dimension that each of `parts` takes. */
static inline int64_t ts_part_extent(const ts_access *access, int parts) {
    return ts_cdiv(access->extent[access->split_dimension], parts);
}

/* The window of the part that begins `offset` into the split dimension and is `length` long. */
static inline void ts_window_of(const ts_kernel *kernel, const ts_access *access, int64_t offset,
                                int64_t length, int64_t *frame, ts_fault *fault,
                                ts_window *window) {
    window->elements = 1;
    for (int i = 0; i < access->rank; i++) {
        int64_t start = ts_eval(access->start[i], frame, fault),
                extent = ts_eval(access->valid[i], frame, fault);
        if (i == access->split_dimension) {
            extent = TS_MIN(extent - offset, length);
            start = start < INT64_MAX - offset ? start + offset : INT64_MAX;
        }
        if (extent > 0 && access->tensor >= 0)
            extent = ts_clip(start, extent, kernel->tensors[access->tensor].shape[i]);
        extent = TS_MAX(extent, 0);
        window->start[i] = TS_MAX(start, 0);
        window->end[i] = window->start[i] + extent;
        window->elements *= extent;
    }
}

/* One block's part of a window. */
typedef struct {
    int64_t key;
    int64_t elements, block_elements;
    uint32_t corner; /* tells apart the parts of one block */
} ts_piece;

/* Starts at the first block of a window that is not empty. */
static inline void ts_first_block(const ts_tensor *tensor, const ts_blocking *blocking,
                                  const ts_window *window, int64_t *index) {
    for (int i = 0; i < tensor->rank; i++)
        index[i] = window->start[i] / blocking->extent[i];
}

static inline ts_piece ts_piece_at(const ts_tensor *tensor, const ts_blocking *blocking,
                                   const ts_window *window, const int64_t *index) {
    ts_piece piece = {0, 1, 1, 0};
    for (int i = 0; i < tensor->rank; i++) {
        int64_t low = index[i] * blocking->extent[i], high = low + blocking->extent[i];
        int64_t from = TS_MAX(low, window->start[i]);
        piece.key = piece.key * blocking->count[i] + index[i];
        piece.elements *= TS_MIN(high, window->end[i]) - from;
        piece.block_elements *= TS_MIN(high, tensor->shape[i]) - low;
        piece.corner = piece.corner * 8191 + (uint32_t)(from - low);
    }
    piece.key += blocking->first_key;
    return piece;
}

static inline bool ts_next_block(const ts_tensor *tensor, const ts_blocking *blocking,
                                 const ts_window *window, int64_t *index) {
    for (int i = TS_MIN(tensor->rank, TS_MAX_RANK); i-- > 0;) {
        if (++index[i] * blocking->extent[i] < window->end[i])
            return true;
        index[i] = window->start[i] / blocking->extent[i];
    }
    return false;
}

#endif
