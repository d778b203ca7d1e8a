/* DRAM's cost for each byte, and a latency that grows with the recent load. */
#ifndef TS_MODEL_DRAM_H
#define TS_MODEL_DRAM_H

#include "model/machine.h"

typedef struct {
    double read_ticks, write_ticks; /* per byte */
    double idle_latency_ticks, loaded_latency_ticks;
    double load; /* share of the recent past for which it was busy */
    double per_memory_tick;
    ts_ticks updated_at;
} ts_dram;

static inline ts_dram ts_dram_make(const ts_machine *machine) {
    double read_ticks =
        machine->ticks_per_byte[TS_KEY_DRAM_BANDWIDTH] / machine->value[TS_KEY_DRAM_EFFICIENCY];
    /* Only requests that are in flight together can meet at a bank. */
    double memory_ticks =
        2 * (machine->ticks[TS_KEY_DRAM_LATENCY] + machine->ticks[TS_KEY_L2_LATENCY]) +
        TS_TICKS_PER_CYCLE;
    return (ts_dram){.read_ticks = read_ticks,
                     .write_ticks = read_ticks * machine->value[TS_KEY_DRAM_WRITE_COST],
                     .idle_latency_ticks = machine->ticks[TS_KEY_DRAM_LATENCY],
                     .loaded_latency_ticks = machine->ticks[TS_KEY_DRAM_LOADED_LATENCY],
                     .per_memory_tick = 1 / memory_ticks};
}

/* What is left of a load after so many lengths of DRAM's memory. */
static inline double ts_dram_decay(double lengths) {
    return 1 + lengths * (1 + lengths / 2);
}

/* For requests that came over the last `span_ticks`. */
static inline void ts_dram_add_load(ts_dram *dram, ts_ticks now, double service_ticks,
                                    double span_ticks) {
    double elapsed = (double)(now - dram->updated_at) * dram->per_memory_tick,
           span = span_ticks * dram->per_memory_tick;
    dram->load = dram->load / ts_dram_decay(elapsed) +
                 service_ticks * dram->per_memory_tick *
                     (span > 0 ? (1 - 1 / ts_dram_decay(span)) / span : 1);
    dram->updated_at = now;
}

static inline double ts_dram_latency(const ts_dram *dram) {
    double load = TS_MIN(dram->load, 1);
    return dram->idle_latency_ticks + dram->loaded_latency_ticks * load * load;
}

#endif
