/* A GPU as it runs: time and the event queue, SMs with their pools of resources, and the units and
 * the cache that all SMs share. It outlives the grids that run on it, and knows none of them. */
#ifndef TS_DEVICE_DEVICE_H
#define TS_DEVICE_DEVICE_H

#include "base/heap.h"
#include "model/cache.h"
#include "model/cost.h"
#include "model/dram.h"
#include "model/noc.h"

typedef enum {
    TS_POOL_CTAS,
    TS_POOL_THREADS,
    TS_POOL_REGISTERS,
    TS_POOL_SHARED_BYTES,
    TS_POOL_TMEM_BYTES,
    TS_POOLS
} ts_pool;

typedef struct {
    int64_t of[TS_POOLS];
} ts_resources;

typedef struct {
    ts_ticks sub_core[TS_SUB_CORE_UNITS][TS_SUB_CORES];
    ts_ticks free_at[TS_SM_UNITS];
    ts_ticks next_launch_at;
    ts_resources held;
} ts_sm;

typedef struct {
    const ts_machine *machine;
    ts_ticks now;
    ts_heap events;
    ts_sm *sms;
    int sm_count;
    ts_resources capacity; /* of each SM */
    int lanes;             /* 1, 2 or 4: how finely an SM's sub-cores are told apart */
    ts_ticks *links;       /* TS_NOC_LINKS for each SM */
    ts_ticks free_at[TS_UNITS];
    ts_dram dram;
    ts_cache l2;
} ts_device;

/* Leaves L2 to the caller. */
tilesim_status ts_device_init(ts_device *device, ts_arena *arena, const ts_machine *machine,
                              int sms, int lanes, tilesim_error **error);
/* Makes room for so many events at once. */
tilesim_status ts_device_reserve_events(ts_device *device, ts_arena *arena, int64_t events,
                                        tilesim_error **error);

/* dispatch.c. A place is as many neighbouring SMs as a cluster has CTAs. */
ts_resources ts_sm_capacity(const ts_machine *machine);
ts_resources ts_cta_resources(const ts_kernel *kernel);
/* How many CTAs of this need fit an SM beside what it holds. */
int64_t ts_room_for(const ts_resources *capacity, const ts_resources *held,
                    const ts_resources *need);
bool ts_is_within(const ts_resources *capacity, const ts_resources *held);
/* The CTAs on the place's fullest SM, or -1 if one of its SMs has no room for `need`. */
int ts_place_load(const ts_device *device, const ts_sm *sms, int size, const ts_resources *need);
/* `count` is 1 to take the resources, and -1 to give them back. */
void ts_place_hold(ts_sm *sms, int size, const ts_resources *need, int count);
/* When the SM's turn comes to launch a CTA. */
ts_ticks ts_book_launch(const ts_device *device, ts_sm *sm);

/* The sub-cores that a member's warps run on. */
typedef struct {
    int first, count;
} ts_lanes;

static inline ts_ticks ts_book_lanes(const ts_device *device, ts_sm *sm, ts_unit unit,
                                     ts_lanes lanes, ts_ticks service) {
    ts_ticks *free_at = sm->sub_core[unit], served_at = 0;
    if (device->lanes == 1)
        return ts_book(free_at, device->now, service);
    for (int i = 0; i < lanes.count; i++) {
        ts_ticks at =
            ts_book(&free_at[(lanes.first + i) & (device->lanes - 1)], device->now, service);
        served_at = TS_MAX(served_at, at);
    }
    return served_at;
}

#endif
