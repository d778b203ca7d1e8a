/* What SMs that drift apart lose of their reuse in L2. */
#ifndef TS_REDUCE_DRIFT_H
#define TS_REDUCE_DRIFT_H

#include "exec/simulate.h"
#include "reduce/panels.h"

/* One for each node, or NULL where nothing is lost. */
tilesim_status ts_find_drifts(ts_arena *arena, const ts_machine *machine, ts_panels *panels,
                              const ts_drift **drifts, tilesim_error **error);

#endif
