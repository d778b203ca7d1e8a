/* What can be said of a kernel's time from its work alone. */
#ifndef TS_REDUCE_BOUND_H
#define TS_REDUCE_BOUND_H

#include "model/account.h"

typedef struct {
    double least_ticks;  /* that no run of the kernel beats */
    double likely_ticks; /* a rough guess at the real time */
} ts_bound;

/* `roughly` takes irregular work from a few samples, which leaves the bound an estimate too. */
tilesim_status ts_bound_kernel(ts_arena *arena, const ts_machine *machine, const ts_kernel *kernel,
                               bool roughly, ts_bound *bound, tilesim_error **error);

#endif
