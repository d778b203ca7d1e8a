/* Numbers with units. */
#ifndef TS_BASE_QUANTITY_H
#define TS_BASE_QUANTITY_H

#include "base/text.h"

typedef enum {
    TS_WHOLE, /* a count */
    TS_PLAIN, /* a rate per cycle or a ratio */
    TS_SHARE, /* from 0 to 1 */
    TS_FLAG,
    TS_BYTES,
    TS_BANDWIDTH, /* bytes per second, or per SM cycle */
    TS_DURATION,  /* seconds, or SM cycles */
    TS_FREQUENCY,
    TS_POWER,
    TS_ENERGY
} ts_dimension;

/* In bytes, seconds, hertz, watts or joules; with `in_cycles`, SM cycles stand for seconds. */
typedef struct {
    double value;
    bool in_cycles;
} ts_quantity;

/* On failure returns false; `ts_quantity_example` then shows what was expected. */
bool ts_quantity_parse(const char *text, ts_dimension dimension, ts_quantity *quantity);
const char *ts_quantity_example(ts_dimension dimension);
ts_phrase ts_quantity_format(ts_quantity quantity, ts_dimension dimension);

#endif
