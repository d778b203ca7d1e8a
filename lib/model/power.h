/* Energy, and the clock that a power limit leaves. */
#ifndef TS_MODEL_POWER_H
#define TS_MODEL_POWER_H

#include "model/machine.h"

/* What a run did. */
typedef struct {
    double clock_hz, seconds;
    double core_joules; /* work in the SMs and L2, which the voltage scales */
    double dram_joules;
    double memory_share;      /* of the time: what a slower clock does not stretch */
    double memory_busy_share; /* what a faster one does not shorten */
} ts_power_demand;

/* Energy of an MMA's FLOP against a bf16 one. */
double ts_flop_energy_scale(ts_dtype dtype);
/* `demand.seconds` is here the time at `clock_hz`. */
double ts_energy_joules(const tilesim_arch *arch, ts_power_demand demand, double clock_hz);
/* The mean clock over `repeats` such runs back to back. */
double ts_sustained_clock_hz(const tilesim_arch *arch, ts_power_demand demand, double repeats);

#endif
