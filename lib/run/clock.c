#include "run/clock.h"

#include <math.h>

/* Unless it is launched alone, a kernel is taken to run about this often in a row, as in a
 * benchmark. */
enum { BENCHMARK_REPEATS = 10 };

ts_power_demand ts_demand_of(const ts_machine *machine, const ts_outcome *total) {
    double on_chip = 0;
    for (int unit = 0; unit < TS_UNITS; unit++)
        if (unit != TS_UNIT_DRAM && unit != TS_UNIT_NVLINK && unit != TS_UNIT_NETWORK)
            on_chip = fmax(on_chip, total->busy_ticks[unit]);
    double slack = fmax(total->busy_ticks[TS_UNIT_DRAM] - on_chip, 0);
    double ticks = fmax(total->ticks, 1);
    return (ts_power_demand){machine->clock_hz,  ts_seconds(machine, total->ticks),
                             total->core_joules, total->dram_joules,
                             slack / ticks,      total->busy_ticks[TS_UNIT_DRAM] / ticks};
}

double ts_clock_hz_for(const ts_request *request, const ts_machine *machine,
                       const ts_outcome *total) {
    double repeats = request->sustained ? INFINITY
                     : ts_is_timed_alone(request->launch)
                         ? 1
                         : (double)BENCHMARK_REPEATS * request->copies;
    return request->clock_hz
               ? request->clock_hz
               : ts_sustained_clock_hz(request->arch, ts_demand_of(machine, total), repeats);
}

double ts_throttled_seconds(const ts_request *request, const ts_machine *machine,
                            const ts_outcome *total) {
    ts_power_demand demand = ts_demand_of(machine, total);
    return demand.seconds * fmax(1, (1 - demand.dram_share) * machine->clock_hz /
                                        ts_clock_hz_for(request, machine, total));
}
