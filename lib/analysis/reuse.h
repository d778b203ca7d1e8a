/* Reuse intervals and distances of a kernel's accesses to global memory, in O(n log n). */
#ifndef TS_ANALYSIS_REUSE_H
#define TS_ANALYSIS_REUSE_H

#include "graph/kernel.h"

typedef struct {
    bool in_waves; /* the resident CTAs take turns, access by access; otherwise one after another */
    int64_t line_elements; /* for a loop nest, whose distances count lines; 0 for tiles and bytes */
} ts_reuse_settings;

/* One access to one block. The interval counts accesses since its last, and the distance the size
 * of the distinct blocks since then, itself included. Both are 0 for a cold access. */
typedef struct {
    int64_t distance;
    int32_t interval, tensor;
    int32_t size;
    bool writes;
} ts_reuse;

tilesim_status ts_trace_reuse(const ts_kernel *kernel, ts_reuse_settings settings,
                              ts_reuse **accesses, int *count, tilesim_error **error);

#endif
