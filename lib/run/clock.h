/* The clock that the power limit leaves a run. */
#ifndef TS_RUN_CLOCK_H
#define TS_RUN_CLOCK_H

#include "model/account.h"
#include "model/power.h"
#include "run/request.h"

/* Whether the unit's rate stays the same when the SMs' clock falls. */
bool ts_has_own_clock(const ts_machine *machine, ts_unit unit);
ts_power_demand ts_demand_of(const ts_machine *machine, const ts_outcome *total);
/* From what the run did on `machine`, which is at the clock that it starts with. */
double ts_clock_hz_for(const ts_request *request, const ts_machine *machine,
                       const ts_outcome *total);
/* Its time once the clock has settled, roughly: all but the wait for memory stretches. */
double ts_throttled_seconds(const ts_request *request, const ts_machine *machine,
                            const ts_outcome *total);

#endif
