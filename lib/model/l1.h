/* L1 keeps what plain loads read. Each of an SM's resident CTAs has an equal share of it, which its
 * successor inherits. CTAs side by side are seldom at the same lines at the same time. */
#ifndef TS_MODEL_L1_H
#define TS_MODEL_L1_H

#include "model/cache.h"

/* One such share, with a view for each tensor. It is not yet open, so it may be copied. */
tilesim_status ts_l1_make(ts_arena *arena, const ts_machine *machine, const ts_kernel *kernel,
                          const ts_blocking *blockings, ts_cache *l1, tilesim_error **error);

#endif
