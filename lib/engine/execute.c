/* One execution: booking every unit on its path. Units work on it at the same time, so it ends when
 * the last of them has served it, plus the path's latency. */
#include "engine/state.h"

static ts_ticks book_lanes(const ts_engine *engine, const ts_member *member, ts_unit unit,
                           ts_ticks service) {
    ts_ticks *lanes = member->sm->sub_core[unit], served_at = 0;
    if (engine->plan->lanes == 1)
        return ts_book(lanes, engine->now, service);
    for (int i = 0; i < member->step->lanes; i++) {
        ts_ticks at = ts_book(&lanes[(member->first_lane + i) & (engine->plan->lanes - 1)],
                              engine->now, service);
        served_at = TS_MAX(served_at, at);
    }
    return served_at;
}

static ts_ticks send_to_peer(ts_engine *engine, ts_member *member, const ts_node *node,
                             ts_tally *tally, ts_timing *timing) {
    int64_t peer = ts_eval(node->peer, member->frame, &engine->fault);
    if (peer < 0 || peer >= engine->kernel->cluster_ctas) {
        engine->misused = node;
        engine->misused_value = peer;
        return engine->now;
    }
    double service = engine->plan->costs[member->step->node].ticks[TS_UNIT_NOC];
    ts_route route =
        ts_noc_send((ts_topology)engine->machine->value[TS_KEY_NOC_TOPOLOGY], member->slot->links,
                    engine->kernel->cluster_ctas, member->program->rank, (int)peer, engine->now,
                    ts_to_ticks(service));
    if (!route.hops)
        return engine->now;
    ts_ticks latency =
        ts_to_ticks(engine->machine->ticks[TS_KEY_NOC_LATENCY] +
                    (route.hops - 1) * engine->machine->ticks[TS_KEY_NOC_HOP_LATENCY]);
    tally->of[TS_TALLY_PATH_TICKS] += service * route.hops;
    timing->working = TS_MAX(timing->working, ts_to_ticks(service) + latency);
    return route.served_at + latency;
}

ts_timing ts_execute_on_chip(ts_engine *engine, ts_member *member, ts_tally *tally) {
    const ts_step *step = member->step;
    const ts_node *node = &engine->kernel->nodes[step->node];
    ts_ticks now = engine->now, served_at = now + step->least, begun_at = now + step->issue;
    for (const ts_charge *charge = step->charges;
         charge < TS_END(step->charges, step->charge_count); charge++) {
        ts_ticks at = charge->unit < TS_SUB_CORE_UNITS
                          ? book_lanes(engine, member, charge->unit, charge->ticks)
                          : ts_book(&member->sm->free_at[charge->unit], now, charge->ticks);
        served_at = TS_MAX(served_at, at);
        /* A group can queue one asynchronous MMA behind the one that runs. */
        if (charge->unit == TS_UNIT_TENSOR)
            begun_at = at - charge->ticks;
    }
    if (member->slices_left > 1)
        return (ts_timing){served_at, served_at, step->service};
    ts_timing timing = {.working =
                            step->asynchronous ? step->issue : step->service + step->latency};
    if (node->peer) {
        ts_ticks arrives_at = send_to_peer(engine, member, node, tally, &timing);
        served_at = TS_MAX(served_at, arrives_at);
    }
    timing.done_at = served_at + step->latency;
    timing.freed_at = step->asynchronous ? TS_MIN(begun_at, timing.done_at) : timing.done_at;
    tally->of[TS_TALLY_EXECUTIONS]++;
    if (node->selector || member->program->member == 0)
        tally->of[TS_TALLY_SIZE] +=
            step->varies ? ts_useful_size(node, member->frame, &engine->fault) : step->size;
    return timing;
}

typedef struct {
    ts_ticks now, served_at;
    const double *ticks_per_byte;
    double bytes;
} passage;

static inline void pass(passage *path, ts_ticks *free_at, ts_unit unit) {
    ts_ticks at =
        ts_book(&free_at[unit], path->now, ts_to_ticks(path->bytes * path->ticks_per_byte[unit]));
    path->served_at = TS_MAX(path->served_at, at);
}

static void deliver(const ts_engine *engine, const ts_member *member, const ts_node *node,
                    passage *path) {
    int axis = node->access->multicast_axis, stride = 1, count = 1;
    ts_sm *sm = member->sm;
    if (axis >= 0) {
        for (int i = 0; i < axis; i++)
            stride *= engine->kernel->axes[i].cluster;
        count = engine->kernel->axes[axis].cluster;
        sm -= member->program->rank / stride % count * stride;
    }
    for (int i = 0; i < count; i++) {
        pass(path, sm[i * stride].free_at, node->op == TS_LOAD ? TS_UNIT_PORT : TS_UNIT_STORE_PORT);
        pass(path, sm[i * stride].free_at, TS_UNIT_SHARED);
    }
}

static void look_up(ts_engine *engine, const ts_member *member, const ts_node *node,
                    const ts_window *window, double bytes, ts_l2_access *access) {
    const ts_level *level = &member->levels[member->step->depth];
    access->now = engine->now;
    access->tensor = node->access->tensor;
    access->partition = member->sm->partition;
    access->writes = node->op == TS_STORE;
    access->reads = node->op == TS_LOAD || node->access->atomic;
    access->entered_at = member->slot->entered_at;
    access->weight =
        access->entered_at && member->step->depth ? level->weight / level[-1].weight : 1;
    access->missed_bytes = access->first_missed_bytes = access->dirtied_bytes =
        access->written_back_bytes = 0;
    access->merged_until = 0;
    access->fills = 0;
    if (node->access->remote)
        return;
    if (access->tensor < 0)
        ts_l2_pass_through(&engine->l2, bytes, access);
    else
        ts_l2_touch(&engine->l2, &engine->kernel->tensors[access->tensor], window, access);
}

/* Returns the latency that DRAM adds. */
static double reach_dram(ts_engine *engine, const ts_cost *cost, const ts_l2_access *access,
                         passage *path) {
    ts_dram *dram = &engine->dram;
    double latency = 0;
    if (access->missed_bytes > 0) {
        latency = ts_dram_latency(dram);
        ts_book(&engine->free_at[TS_UNIT_L2], path->now,
                ts_to_ticks(access->missed_bytes *
                            engine->machine->ticks_per_byte[TS_KEY_L2_BANDWIDTH]));
        ts_ticks served_at = ts_dram_book(dram, path->now, access->missed_bytes * cost->miss_ticks);
        /* The slower stages behind DRAM work on the first bytes while it fetches the last. */
        path->served_at = TS_MAX(path->served_at, served_at) + (ts_ticks)latency;
        ts_l2_fill(&engine->l2, access, served_at + (ts_ticks)latency);
    }
    if (access->written_back_bytes > 0) {
        ts_ticks served_at =
            ts_dram_book(dram, path->now, access->written_back_bytes * dram->write_ticks);
        engine->written_back_bytes += access->written_back_bytes;
        /* A store waits for the room that it takes, beyond what L2 cleans ahead of need. */
        if (access->writes)
            path->served_at =
                TS_MAX(path->served_at, served_at - (ts_ticks)(1 / dram->per_memory_tick));
    }
    return latency;
}

ts_timing ts_execute_transfer(ts_engine *engine, ts_member *member, ts_tally *tally) {
    const ts_step *step = member->step;
    const ts_node *node = &engine->kernel->nodes[step->node];
    const ts_cost *cost = &engine->plan->costs[step->node];
    ts_window window;
    ts_window_of(engine->kernel, node->access, step->part_offset, step->part_length, member->frame,
                 &engine->fault, &window);
    ts_ticks now = engine->now, issued_at = now + step->issue;
    tally->of[TS_TALLY_EXECUTIONS]++;
    ts_ticks filled_at = issued_at;
    if (window.elements < step->filled_elements) {
        double zero_bytes =
            ts_bytes_of(node->dtype, (double)(step->filled_elements - window.elements));
        filled_at +=
            ts_book(&member->sm->free_at[TS_UNIT_TMA], now,
                    ts_to_ticks(zero_bytes * engine->machine->ticks_per_byte[TS_KEY_TMA_FILL])) -
            now;
    }
    if (!window.elements)
        return (ts_timing){issued_at, filled_at, step->issue};

    passage path = {now, filled_at, cost->ticks, ts_bytes_of(node->dtype, (double)window.elements)};
    ts_l2_access access;
    look_up(engine, member, node, &window, path.bytes, &access);
    if (node->via != TS_DIRECT)
        pass(&path, member->sm->free_at, node->via == TS_TMA ? TS_UNIT_TMA : TS_UNIT_CP_ASYNC);
    if (node->via != TS_TMA) {
        ts_ticks at = book_lanes(engine, member, TS_UNIT_ISSUE,
                                 ts_to_ticks(path.bytes * cost->ticks[TS_UNIT_ISSUE] *
                                             engine->plan->lanes / step->lanes));
        path.served_at = TS_MAX(path.served_at, at);
    }
    deliver(engine, member, node, &path);
    pass(&path, engine->free_at, TS_UNIT_FABRIC);
    pass(&path, engine->free_at, TS_UNIT_L2);
    if (node->access->remote)
        pass(&path, engine->free_at, TS_UNIT_NVLINK);
    double dram_latency = reach_dram(engine, cost, &access, &path);
    ts_ticks done_at = path.served_at + step->latency;
    if (node->op == TS_LOAD) {
        /* By Little's law, a bound on bytes in flight is a rate that falls as latency grows. */
        double occupied = (path.bytes * engine->machine->ticks[TS_KEY_L2_LATENCY] +
                           access.missed_bytes * dram_latency) /
                          engine->machine->value[TS_KEY_PORT_IN_FLIGHT];
        ts_ticks admitted_at =
            ts_book(&member->sm->free_at[TS_UNIT_IN_FLIGHT], now, ts_to_ticks(occupied)) +
            (ts_ticks)dram_latency;
        done_at = TS_MAX(done_at, TS_MAX(admitted_at, access.merged_until) + step->latency);
        tally->of[TS_TALLY_PATH_TICKS] += occupied;
    }
    tally->of[TS_TALLY_SIZE] += (double)window.elements;
    tally->of[TS_TALLY_BYTES] += path.bytes;
    tally->of[TS_TALLY_MISSED_BYTES] += access.missed_bytes;
    tally->of[TS_TALLY_FIRST_MISSED_BYTES] += access.first_missed_bytes;
    tally->of[TS_TALLY_DIRTIED_BYTES] += access.dirtied_bytes;
    if (step->asynchronous)
        return (ts_timing){issued_at, done_at, step->issue};
    double alone =
        path.bytes * cost->ticks[node->op == TS_LOAD ? TS_UNIT_PORT : TS_UNIT_STORE_PORT] +
        dram_latency;
    return (ts_timing){done_at, done_at, ts_to_ticks(alone) + step->latency};
}
