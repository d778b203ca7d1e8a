#include "model/power.h"

#include <math.h>

/* A multiplier's energy grows faster than its width, and the accumulator's not at all; the width
 * alone is close to both together. */
double ts_flop_energy_scale(ts_dtype dtype) { return ts_dtype_bits(dtype) / 16.0; }

double ts_energy_joules(const tilesim_arch *arch, ts_power_demand demand, double clock_hz) {
    double slowdown = 1 - clock_hz / ts_arch_number(arch, TS_KEY_SM_CLOCK);
    double voltage = 1 - ts_arch_number(arch, TS_KEY_POWER_VOLTAGE_SLOPE) * slowdown;
    return (demand.core_joules + ts_arch_number(arch, TS_KEY_POWER_IDLE) * demand.seconds) * voltage * voltage + demand.dram_joules;
}

static bool is_within_limit(const tilesim_arch *arch, ts_power_demand demand, double repeats, double share) {
    demand.seconds *= fmax(1, (1 - demand.dram_share) / share);
    double joules = ts_energy_joules(arch, demand, share * ts_arch_number(arch, TS_KEY_SM_CLOCK));
    return joules <= ts_arch_number(arch, TS_KEY_POWER_LIMIT) * demand.seconds + ts_arch_number(arch, TS_KEY_POWER_ALLOWANCE) / repeats;
}

double ts_sustained_clock_hz(const tilesim_arch *arch, ts_power_demand demand, double repeats) {
    double boost_hz = ts_arch_number(arch, TS_KEY_SM_CLOCK), allowed = 0.25, refused = 1;
    if (!ts_arch_number(arch, TS_KEY_POWER_LIMIT) || is_within_limit(arch, demand, repeats, 1))
        return boost_hz;
    while (refused - allowed > 1e-4) {
        double share = (allowed + refused) / 2;
        *(is_within_limit(arch, demand, repeats, share) ? &allowed : &refused) = share;
    }
    return fmax(round(allowed * boost_hz / 1e6), 1) * 1e6;
}
