/* The GPU at one clock, in the engine's terms: units, each a rate and a queue, and integer time. */
#ifndef TS_MODEL_MACHINE_H
#define TS_MODEL_MACHINE_H

#include "arch/arch.h"

typedef int64_t ts_ticks;
enum { TS_TICKS_PER_CYCLE = 1024 };

/* Far beyond any real operation, and small enough that sums of them do not overflow. */
#define TS_LONGEST_TICKS 0x1p56

typedef enum { TS_OF_SUB_CORE, TS_OF_SM, TS_OF_GPU } ts_unit_scope;

typedef enum {
#define UNIT(identifier, ...) TS_UNIT_##identifier,
#include "model/units.def"
#undef UNIT
    TS_UNITS,
    /* How many there are up to each scope; machine.c checks these against the list. */
    TS_SUB_CORE_UNITS = TS_UNIT_SHARED,
    TS_SM_UNITS = TS_UNIT_FABRIC
} ts_unit;

typedef struct {
    const char *name, *description;
    ts_key first_key, last_key; /* of those that set its rate */
} ts_unit_info;

extern const ts_unit_info ts_units[TS_UNITS];

int ts_unit_find(const char *name); /* -1 if unknown */

typedef struct {
    const tilesim_arch *arch;
    double clock_hz;
    int sms;
    /* Each key is in the one of these that suits its dimension, and 0 in the others. */
    double ticks[TS_KEYS];          /* durations */
    double ticks_per_byte[TS_KEYS]; /* bandwidths */
    double value[TS_KEYS];          /* the rest, in base units */
} ts_machine;

void ts_machine_init(ts_machine *machine, const tilesim_arch *arch, double clock_hz);

static inline ts_ticks ts_to_ticks(double ticks) {
    return (ts_ticks)(TS_MIN(ticks, TS_LONGEST_TICKS) + 0.999);
}

static inline double ts_seconds(const ts_machine *machine, double ticks) {
    return ticks / TS_TICKS_PER_CYCLE / machine->clock_hz;
}

/* A unit serves in order of arrival, and `*free_at` is all its state: idle time is never saved up.
 * Returns when this request is served in full. */
static inline ts_ticks ts_book(ts_ticks *free_at, ts_ticks now, ts_ticks service) {
    return *free_at = TS_MAX(*free_at, now) + service;
}

#endif
