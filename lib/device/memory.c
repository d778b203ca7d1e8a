#include "device/memory.h"

/* About how many loads a pipeline waits for together: if one meets DRAM's queue, they all stall. */
enum { LOADS_AHEAD = 4 };

/* A company goes through a queue as a convoy, which this SM ends. The queue may begin on the convoy
 * when its first SM arrives. `*first_at` is put off until that one is served. */
static ts_ticks book_shared(ts_ticks *free_at, ts_ticks now, const ts_company *company,
                            double service_ticks, ts_ticks *first_at) {
    ts_ticks service = ts_to_ticks(service_ticks);
    ts_ticks begun_at = TS_MAX(*free_at, now - company->spread);
    *first_at = TS_MAX(*first_at, begun_at + service);
    *free_at = begun_at + ts_to_ticks(service_ticks * company->sms);
    return TS_MAX(*free_at, now + service);
}

static ts_ticks book_leg(ts_device *device, const ts_transfer *transfer, const ts_leg *leg,
                         double service_ticks, ts_ticks *first_at) {
    ts_sm *sm = transfer->sm;
    if (leg->unit >= TS_SM_UNITS)
        return book_shared(&device->free_at[leg->unit], device->now, &transfer->company,
                           service_ticks, first_at);
    if (leg->unit < TS_SUB_CORE_UNITS)
        return ts_book_lanes(device, sm, leg->unit, transfer->lanes,
                             ts_to_ticks(service_ticks * device->lanes / transfer->lanes.count));
    ts_ticks service = ts_to_ticks(service_ticks), served_at = 0;
    if (leg->sms == 1)
        return ts_book(&sm->free_at[leg->unit], device->now, service);
    int stride = transfer->route->receiver_stride;
    sm -= transfer->rank / stride % leg->sms * stride;
    for (int i = 0; i < leg->sms; i++) {
        ts_ticks at = ts_book(&sm[i * stride].free_at[leg->unit], device->now, service);
        served_at = TS_MAX(served_at, at);
    }
    return served_at;
}

static ts_ticks book_dram(ts_device *device, const ts_transfer *transfer, double service_ticks,
                          ts_meter *meter, ts_ticks *first_at) {
    const ts_company *company = &transfer->company;
    ts_dram_add_load(&device->dram, device->now, service_ticks * company->sms,
                     TS_MIN((double)company->spread, service_ticks * (company->sms - 1)));
    meter->busy_ticks[TS_UNIT_DRAM] += transfer->weight * service_ticks;
    ts_ticks served_at =
        book_shared(&device->free_at[TS_UNIT_DRAM], device->now, company, service_ticks, first_at);
    meter->drained_at = TS_MAX(meter->drained_at, served_at);
    return served_at;
}

ts_arrival ts_memory_transfer(ts_device *device, const ts_transfer *transfer, ts_meter *meter) {
    const ts_machine *machine = device->machine;
    const ts_route *route = transfer->route;
    ts_arrival arrival = {0};
    ts_ticks served_at = transfer->issued_at, merged_until = transfer->merged_until, fetching = 0;
    double latency = 0;
    ts_ticks first_at = served_at - transfer->company.spread, unwaited_at = 0;
    for (const ts_leg *leg = route->legs; leg < route->legs + route->leg_count; leg++) {
        double service_ticks = transfer->bytes * leg->ticks_per_byte;
        ts_ticks at = book_leg(device, transfer, leg, service_ticks, &first_at);
        served_at = TS_MAX(served_at, at);
        if (leg->unit < TS_SM_UNITS)
            first_at = TS_MAX(first_at, at - transfer->company.spread);
        meter->busy_ticks[leg->unit] += transfer->weight * service_ticks * leg->sms;
    }
    if (transfer->missed_bytes > 0) {
        double fill_ticks = transfer->missed_bytes * machine->ticks_per_byte[TS_KEY_L2_BANDWIDTH];
        ts_ticks taken_at = book_shared(&device->free_at[TS_UNIT_L2], device->now,
                                        &transfer->company, fill_ticks, &unwaited_at);
        meter->drained_at = TS_MAX(meter->drained_at, taken_at);
        meter->busy_ticks[TS_UNIT_L2] += transfer->weight * fill_ticks;
        latency = ts_dram_latency(&device->dram);
        arrival.dram_latency_ticks = latency * transfer->waiting_share;
        ts_ticks first_read_at = 0,
                 read_at = book_dram(device, transfer,
                                     transfer->missed_bytes * route->miss_ticks_per_byte, meter,
                                     &first_read_at);
        double queued = TS_MIN(transfer->waiting_share * LOADS_AHEAD, 1);
        read_at = device->now + (ts_ticks)((double)(read_at - device->now) * queued);
        if (queued == 1)
            first_at = TS_MAX(first_at, first_read_at + (ts_ticks)arrival.dram_latency_ticks);
        merged_until = TS_MAX(merged_until,
                              arrival.filled_at = read_at + (ts_ticks)arrival.dram_latency_ticks);
        /* The slower stages behind DRAM work on the first bytes while it fetches the last. */
        fetching = (ts_ticks)(arrival.dram_latency_ticks * transfer->fetching_share);
        first_at += queued == 1 ? 0 : fetching;
        served_at = TS_MAX(served_at + fetching, arrival.filled_at);
    }
    if (transfer->written_back_bytes > 0) {
        ts_ticks written_at =
            book_dram(device, transfer, transfer->written_back_bytes * device->dram.write_ticks,
                      meter, &unwaited_at);
        meter->written_back_bytes += transfer->weight * transfer->written_back_bytes;
        /* A store waits for the room that it takes, beyond what L2 cleans ahead of need. */
        if (!route->loads)
            served_at =
                TS_MAX(served_at, written_at - (ts_ticks)(1 / device->dram.per_memory_tick));
    }
    if (route->loads) {
        /* By Little's law, a bound on bytes in flight is a rate that falls as latency grows. */
        double occupied = (transfer->bytes * machine->ticks[TS_KEY_L2_LATENCY] +
                           transfer->missed_bytes * latency) /
                          machine->value[TS_KEY_PORT_IN_FLIGHT];
        ts_ticks admitted_at =
            ts_book(&transfer->sm->free_at[TS_UNIT_IN_FLIGHT], device->now, ts_to_ticks(occupied)) +
            fetching;
        first_at = TS_MAX(first_at, admitted_at - transfer->company.spread);
        served_at = TS_MAX(served_at, TS_MAX(admitted_at, merged_until));
        meter->busy_ticks[TS_UNIT_IN_FLIGHT] += transfer->weight * occupied;
    }
    arrival.spread = TS_MAX(served_at - first_at, 0);
    arrival.done_at = served_at + route->latency;
    return arrival;
}
