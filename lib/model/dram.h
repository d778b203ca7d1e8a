/* DRAM's cost for each byte, and what its recent load adds to that and to its latency. */
#ifndef TS_MODEL_DRAM_H
#define TS_MODEL_DRAM_H

#include "model/machine.h"

typedef struct {
    double read_ticks, write_ticks; /* per byte */
    double turnaround;
    double idle_latency_ticks, loaded_latency_ticks, write_latency_ticks, jitter_ticks;
    double load, write_load; /* shares of the recent past for which it was busy, and writing */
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
                     .turnaround = machine->value[TS_KEY_DRAM_TURNAROUND],
                     .idle_latency_ticks = machine->ticks[TS_KEY_DRAM_LATENCY],
                     .loaded_latency_ticks = machine->ticks[TS_KEY_DRAM_LOADED_LATENCY],
                     .write_latency_ticks = machine->ticks[TS_KEY_DRAM_WRITE_LATENCY],
                     .jitter_ticks = machine->ticks[TS_KEY_DRAM_JITTER],
                     .per_memory_tick = 1 / memory_ticks};
}

/* What is left of a load after so many lengths of DRAM's memory. */
static inline double ts_dram_decay(double lengths) {
    return 1 + lengths * (1 + lengths / 2);
}

/* For requests that came over the last `span_ticks`. */
static inline void ts_dram_add_load(ts_dram *dram, ts_ticks now, bool writes, double service_ticks,
                                    double span_ticks) {
    double left = 1 / ts_dram_decay((double)(now - dram->updated_at) * dram->per_memory_tick),
           span = span_ticks * dram->per_memory_tick,
           added = service_ticks * dram->per_memory_tick *
                   (span > 0 ? (1 - 1 / ts_dram_decay(span)) / span : 1);
    dram->load = dram->load * left + added;
    dram->write_load = dram->write_load * left + (writes ? added : 0);
    dram->updated_at = now;
}

static inline double ts_dram_write_share(const ts_dram *dram) {
    return dram->write_load > 0 ? dram->write_load / dram->load : 0;
}

/* How many times as long the bus takes for turning between reads and writes. */
static inline double ts_dram_slowdown(const ts_dram *dram) {
    double share = ts_dram_write_share(dram);
    return 1 + dram->turnaround * 4 * share * (1 - share);
}

/* Of the last line of a tile, whose wait is `tail` times that of one line. */
static inline double ts_dram_latency(const ts_dram *dram, double tail) {
    double load = TS_MIN(dram->load, 1);
    return dram->idle_latency_ticks + dram->jitter_ticks * (tail - 1) +
           tail * load *
               (dram->loaded_latency_ticks * load +
                dram->write_latency_ticks * ts_dram_write_share(dram));
}

#endif
