/* Walking a route. Its units work on a transfer at the same time, so the transfer ends when the
 * last of them has served it, plus the route's latency. */
#ifndef TS_DEVICE_MEMORY_H
#define TS_DEVICE_MEMORY_H

#include "device/device.h"

/* A grid's use of the units, counted as they are booked. */
typedef struct {
    double busy_ticks[TS_UNITS]; /* summed over each unit's instances */
    double written_back_bytes, dirtied_bytes;
    ts_ticks drained_at; /* when L2 and DRAM are done with what no SM waits for */
} ts_meter;

/* The SMs that make a transfer together with this one. They load the units that all SMs share. */
typedef struct {
    double sms;      /* this one included: 1 if it is alone */
    ts_ticks spread; /* by which the first of them is ahead of this one, which is the last */
} ts_company;

typedef struct {
    const ts_route *route;
    ts_sm *sm;
    int rank; /* of that SM in its cluster */
    ts_lanes lanes;
    ts_company company;
    double weight; /* on the meter */
    double bytes;
    ts_ticks issued_at;
    /* What the caches made of it. */
    double l1_bytes;
    double l1_share;  /* the chance that L1 has all of it, so that it does not wait for L2 */
    double far_share; /* of it, that comes through another partition of L2 */
    double missed_bytes, written_back_bytes;
    double waiting_share;  /* of DRAM's latency that it waits for, if it misses */
    double fetching_share; /* of that wait, for which it is the first to ask */
    ts_ticks merged_until;
} ts_transfer;

typedef struct {
    ts_ticks done_at;
    ts_ticks filled_at;   /* when its misses reach L2 */
    double latency_ticks; /* of the route and of DRAM, as far as it went */
    ts_ticks spread;      /* of the company, as it comes out */
} ts_arrival;

ts_arrival ts_memory_transfer(ts_device *device, const ts_transfer *transfer, ts_meter *meter);

#endif
