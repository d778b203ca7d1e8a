/* Placing clusters on SMs, in grid order, as places come free. */
#include "engine/state.h"

#include <string.h>

static tilesim_status check_size(const ts_engine *engine, tilesim_error **error) {
    const ts_kernel *kernel = engine->kernel;
    const ts_plan *plan = engine->plan;
    double bytes = (double)plan->mark_count * sizeof(ts_mark);
    for (int i = 0; i < plan->program_count; i++)
        bytes += sizeof(ts_member) + (plan->depth + 1.0) * sizeof(ts_level) +
                 8.0 * (ts_kernel_slots(kernel) + kernel->loop_count +
                        2 * plan->programs[i].latest_count);
    if (bytes * engine->slot_count > (double)TS_MAX_STATE_BYTES)
        return TS_BAD(kernel->graph->loops[0].where,
                      "the counters of %d resident clusters are over the limit of 2 GiB; "
                      "roll repeats into a loop, or use fewer SMs",
                      engine->slot_count);
    return TILESIM_OK;
}

static tilesim_status make_members(ts_engine *engine, ts_slot *slot, int turn,
                                   tilesim_error **error) {
    const ts_kernel *kernel = engine->kernel;
    const ts_plan *plan = engine->plan;
    int cta_warps = (int)(kernel->occupancy.threads / TS_WARP_THREADS);
    for (int i = 0; i < plan->program_count; i++) {
        const ts_program *program = &plan->programs[i];
        ts_member *member = &slot->members[i];
        *member = (ts_member){
            .id = member - engine->members,
            .slot = slot,
            .sm = &slot->sms[program->rank],
            .program = program,
            .first_lane = (turn * cta_warps + program->first_warp) * plan->lanes / TS_SUB_CORES,
            .paces = engine->sampling->active && program->group == engine->sampling->pacing_group &&
                     !program->rank && !program->member};
        TS_NEW(kernel->arena, member->levels, plan->depth + 1);
        TS_NEW(kernel->arena, member->frame, ts_kernel_slots(kernel));
        TS_NEW(kernel->arena, member->phases, kernel->loop_count);
        TS_NEW(kernel->arena, member->latest, program->latest_count);
        if (engine->mark_executions)
            TS_NEW(kernel->arena, member->latest_executions, program->latest_count);
    }
    return TILESIM_OK;
}

tilesim_status ts_dispatch_init(ts_engine *engine, tilesim_error **error) {
    const ts_kernel *kernel = engine->kernel;
    const ts_plan *plan = engine->plan;
    int size = kernel->cluster_ctas, partitions = (int)engine->machine->value[TS_KEY_L2_PARTITIONS];
    engine->slot_count = (int)TS_MIN(kernel->ctas / size, kernel->occupancy.resident_clusters);
    int places = TS_MIN(kernel->occupancy.resident_clusters / kernel->occupancy.ctas_per_sm,
                        engine->slot_count);
    TS_TRY(check_size(engine, error));
    engine->member_count = engine->slot_count * plan->program_count;
    ts_ticks *links;
    TS_NEW(kernel->arena, engine->sms, places * size);
    TS_NEW(kernel->arena, links, places * size * TS_NOC_LINKS);
    TS_NEW(kernel->arena, engine->slots, engine->slot_count);
    TS_NEW(kernel->arena, engine->members, engine->member_count);
    TS_NEW(kernel->arena, engine->marks, (size_t)engine->slot_count * (size_t)plan->mark_count);
    TS_NEW(kernel->arena, engine->events.entries, engine->member_count + engine->slot_count + 1);
    if (engine->settings->observer)
        TS_NEW(kernel->arena, engine->mark_executions,
               (size_t)engine->slot_count * (size_t)plan->mark_count);
    /* Successive clusters go to different GPCs, and so to each partition in turn. */
    for (int i = 0; i < places * size; i++)
        engine->sms[i].partition = 1u << (i / size % partitions);
    for (int i = 0; i < engine->slot_count; i++) {
        ts_slot *slot = &engine->slots[i];
        *slot = (ts_slot){.sms = &engine->sms[i % places * size],
                          .links = &links[i % places * size * TS_NOC_LINKS],
                          .marks = &engine->marks[(size_t)i * (size_t)plan->mark_count],
                          .members = &engine->members[i * plan->program_count],
                          .weight = 1};
        TS_TRY(make_members(engine, slot, i / places, error));
    }
    for (int loop = 1; loop < kernel->loop_count; loop++)
        for (int i = 0; kernel->loops[loop].take && i < plan->program_count; i++)
            engine->take_readers += kernel->loops[loop].programs[plan->programs[i].group].count > 0;
    return TILESIM_OK;
}

/* While a share of the busy slots stand for w runs each, the GPU skips that share of w - 1 ticks
 * for every tick that it simulates. */
void ts_slot_reweigh(ts_engine *engine, ts_slot *slot, double weight) {
    double elapsed = (double)(engine->now - engine->weighed_at);
    if (engine->busy_slots)
        engine->skipped.ticks += engine->excess_weight * elapsed / engine->busy_slots;
    engine->skipped.resident_ticks +=
        engine->excess_weight * elapsed * engine->kernel->cluster_ctas;
    engine->weighed_at = engine->now;
    engine->excess_weight += weight - slot->weight;
    if (!engine->sampling->window_count)
        slot->skipped_ticks += (slot->weight - 1) * (double)(engine->now - slot->weighed_at);
    slot->weighed_at = engine->now;
    slot->weight = weight;
}

static void start_member(ts_engine *engine, ts_member *member, ts_ticks start_at) {
    const ts_kernel *kernel = engine->kernel;
    const ts_program *program = member->program;
    ts_kernel_place(kernel, member->slot->cluster, program->rank, member->frame);
    ts_loop_enter(kernel->loops, 0, member->frame, &engine->fault);
    memset(member->phases, 0, (size_t)kernel->loop_count * sizeof *member->phases);
    member->levels[0] = (ts_level){.trips = 1, .weight = member->slot->item_weight};
    member->free_at = start_at;
    member->last_execution = member->slot->last_cause;
    bool active = ts_eval(kernel->loops->bound, member->frame, &engine->fault);
    member->step = &program->steps[active ? 0 : program->step_count - 1];
}

void ts_dispatch_fill(ts_engine *engine, ts_slot *slot, ts_ticks delay) {
    const ts_kernel *kernel = engine->kernel;
    slot->item_weight = 1;
    slot->cluster = engine->next_cluster++;
    if (engine->sampling->window_count && !engine->sampling->items_are_taken)
        slot->cluster = ts_sample_item(engine->sampling, slot->cluster, &slot->item_weight);
    if (slot->cluster >= kernel->ctas / kernel->cluster_ctas)
        return;
    ts_slot_reweigh(engine, slot, slot->item_weight);
    engine->busy_slots++;
    ts_ticks interval = ts_to_ticks(engine->machine->ticks[TS_KEY_LAUNCH_CTA_INTERVAL]);
    ts_ticks start_at =
        ts_book(&slot->sms->next_launch_at, engine->now, interval) - interval + delay;
    memset(slot->marks, 0, (size_t)engine->plan->mark_count * sizeof *slot->marks);
    memset(slot->draws, 0, sizeof slot->draws);
    slot->draw_count = slot->entered_at = 0;
    slot->dispatched_at = engine->now;
    slot->finished_at = start_at;
    slot->running = engine->plan->program_count;
    if (!slot->running)
        ts_heap_push(&engine->events, start_at, slot - engine->slots);
    for (int i = 0; i < engine->plan->program_count; i++)
        start_member(engine, &slot->members[i], start_at);
    for (int i = 0; i < engine->plan->program_count; i++)
        ts_member_advance(engine, &slot->members[i]);
}

void ts_dispatch_retire(ts_engine *engine, ts_slot *slot) {
    ts_slot_reweigh(engine, slot, 1);
    engine->busy_slots--;
    engine->end = engine->now;
    engine->resident_ticks +=
        (double)(engine->now - slot->dispatched_at) * engine->kernel->cluster_ctas;
    if (engine->sampling->ragged_loops)
        engine->skipped.longest_cluster_ticks =
            TS_MAX(engine->skipped.longest_cluster_ticks,
                   (double)(engine->now - slot->dispatched_at) + slot->skipped_ticks);
    slot->skipped_ticks = 0;
    ts_dispatch_fill(engine, slot, ts_to_ticks(engine->machine->ticks[TS_KEY_LAUNCH_CTA_LATENCY]));
}
