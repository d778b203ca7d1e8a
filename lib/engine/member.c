/* A warp group's member as it follows its program: loops, waits and posts.
 *
 * An execution's end is known when it starts, so it is posted at once, and a member looks ahead to
 * the moment its next step can start. That makes about one event per execution. */
#include "engine/state.h"

/* On the path of every execution. What is marked noinline is kept out of that path. */
#define HOT inline __attribute__((always_inline))

static const ts_sample_window whole_loop = {INT64_MAX, INT64_MAX, 0, 1};

static void load_frame(ts_engine *engine, ts_member *member, int loop, int depth, int ahead) {
    ts_level *level = &member->levels[depth];
    int64_t iteration = level->step + ahead;
    if (level->framed == iteration)
        return;
    level->framed = iteration;
    const ts_loop *shape = &engine->kernel->loops[loop];
    int64_t value = shape->take
                        ? level->taken
                        : iteration + (iteration >= level->window.end ? level->window.skip : 0);
    ts_loop_enter(shape, value, member->frame, &engine->fault);
}

/* Goes through the step's waits. Returns false, with the member on a ring's list, at the first
 * that has not been posted. */
static inline bool gather_waits(ts_member *member) {
    const ts_wait *waits = member->step->waits;
    for (int i = member->next_wait; i < member->wait_end; i++) {
        const ts_wait *wait = &waits[i];
        const ts_level *level = &member->levels[wait->depth];
        int64_t needed = level->phase + level->step + wait->offset;
        if (needed < 0)
            continue;
        ts_mark *ring = &member->slot->marks[wait->ring];
        const ts_mark *mark = &ring[1 + (needed & wait->mask)];
        if (mark->posted <= needed) {
            member->next_wait = i;
            member->next_waiter = ring->posted;
            ring->posted = member->id + 1;
            return false;
        }
        if (mark->posted == needed + 1 && mark->time + wait->latency > member->ready_at) {
            member->ready_at = mark->time + wait->latency;
            member->waited_on_order = wait->order;
            member->cause = mark;
        }
    }
    return true;
}

static HOT void schedule(ts_engine *engine, ts_member *member) {
    ts_heap_push(&engine->events, TS_MAX(member->ready_at, engine->now), member->id);
}

static HOT void post(ts_engine *engine, ts_member *member, ts_ticks issued_at, ts_ticks done_at,
                     int64_t execution) {
    const ts_step *step = member->step;
    const ts_level *level = &member->levels[step->depth];
    int64_t iteration = level->phase + level->step + step->ahead;
    for (const ts_post *target = step->posts; target < step->posts + step->post_count; target++) {
        ts_mark *ring = &member->slot->marks[target->ring],
                *mark = &ring[1 + (iteration & target->mask)];
        *mark = (ts_mark){iteration + 1, target->on_issue ? issued_at : done_at};
        if (engine->mark_executions)
            engine->mark_executions[mark - engine->marks] = execution;
        int64_t waiter = ring->posted;
        for (ring->posted = 0; waiter;) {
            ts_member *woken = &engine->members[waiter - 1];
            waiter = woken->next_waiter;
            if (gather_waits(woken))
                schedule(engine, woken);
        }
    }
}

__attribute__((noinline)) static void observe(ts_engine *engine, ts_member *member,
                                              ts_timing timing) {
    const ts_step *step = member->step;
    ts_execution execution = {.node = step->node,
                              .member = member->program->member,
                              .sm = (int)(member->sm - engine->sms),
                              .slot = (int)(member->slot - engine->slots),
                              .rank = member->program->rank,
                              .iteration = member->levels[step->depth].step + step->ahead,
                              .started_at = engine->now,
                              .freed_at = timing.freed_at,
                              .done_at = timing.done_at,
                              .cause = member->cause
                                           ? engine->mark_executions[member->cause - engine->marks]
                                           : member->last_execution,
                              .caused_by_edge = member->cause};
    member->last_execution =
        engine->settings->observer->observe(engine->settings->observer, &execution);
    if (step->latest >= 0 && timing.done_at >= member->latest[step->latest])
        member->latest_executions[step->latest] = member->last_execution;
    if (timing.done_at >= member->slot->finished_at) {
        member->slot->finished_at = timing.done_at;
        member->slot->last_cause = member->last_execution;
    }
}

static HOT ts_timing run_and_tally(ts_engine *engine, ts_member *member, ts_tally *tally) {
    const ts_step *step = member->step;
    const ts_node *node = &engine->kernel->nodes[step->node];
    if (node->access || node->peer || step->varies)
        load_frame(engine, member, step->loop, step->depth, step->ahead);
    ts_timing timing = node->access ? ts_execute_transfer(engine, member, tally)
                                    : ts_execute_on_chip(engine, member, tally);
    ts_ticks held = timing.freed_at - engine->now, working = TS_MIN(timing.working, held);
    tally->of[TS_TALLY_WORKING] += (double)working;
    tally->of[TS_TALLY_WAITING_FOR_UNIT] += (double)(held - working);
    tally->of[member->waited_on_order ? TS_TALLY_WAITING_ON_ORDER : TS_TALLY_WAITING_FOR_DATA] +=
        (double)(engine->now - member->free_at);
    return timing;
}

/* In a window of fast-forward, the execution also counts for those that are left out. */
__attribute__((noinline)) static ts_timing run_weighted(ts_engine *engine, ts_member *member,
                                                        double weight) {
    ts_tally own = {{0}};
    ts_timing timing = run_and_tally(engine, member, &own);
    ts_tally *simulated = &engine->tallies[member->step->node],
             *skipped = &engine->skipped.tallies[member->step->node];
    for (int kind = 0; kind < TS_TALLIES; kind++) {
        simulated->of[kind] += own.of[kind];
        skipped->of[kind] += own.of[kind] * (weight - 1);
    }
    return timing;
}

/* Returns false if only a slice has run. */
static HOT bool run_step(ts_engine *engine, ts_member *member) {
    const ts_step *step = member->step;
    double weight = member->levels[step->depth].weight;
    if (member->paces && weight != member->slot->weight)
        ts_slot_reweigh(engine, member->slot, weight);
    if (member->skips) {
        bool exits = step->kind == TS_STEP_POST;
        post(engine, member, engine->now,
             exits ? TS_MAX(engine->now, member->latest[step->latest]) : engine->now,
             exits && engine->mark_executions ? member->latest_executions[step->latest]
                                              : member->last_execution);
        return true;
    }
    ts_timing timing = weight == 1 ? run_and_tally(engine, member, &engine->tallies[step->node])
                                   : run_weighted(engine, member, weight);
    member->free_at = timing.freed_at;
    if (engine->mark_executions)
        observe(engine, member, timing);
    if (--member->slices_left) {
        member->ready_at = timing.freed_at;
        member->cause = NULL;
        schedule(engine, member);
        return false;
    }
    member->horizon = TS_MAX(member->horizon, timing.done_at);
    if (step->latest >= 0)
        member->latest[step->latest] = TS_MAX(member->latest[step->latest], timing.done_at);
    post(engine, member, timing.freed_at, timing.done_at, member->last_execution);
    return true;
}

static bool is_selected(ts_engine *engine, ts_member *member, const ts_step *step) {
    int64_t chosen = ts_eval(step->selector, member->frame, &engine->fault);
    if (chosen < 0 || chosen >= engine->kernel->groups[member->program->group].members) {
        engine->misused = &engine->kernel->nodes[step->node];
        engine->misused_value = chosen;
    }
    return chosen == member->program->member;
}

/* For a node or a post. Returns false if the member now waits. */
static inline bool begin_step(ts_engine *engine, ts_member *member) {
    const ts_step *step = member->step;
    const ts_level *level = &member->levels[step->depth];
    if ((uint64_t)(level->step + step->ahead) >= (uint64_t)level->trips)
        return true;
    member->skips = step->kind == TS_STEP_POST;
    if (step->when || step->selector) {
        load_frame(engine, member, step->loop, step->depth, step->ahead);
        if (step->selector && !is_selected(engine, member, step))
            return true;
        member->skips |= step->when && !ts_eval(step->when, member->frame, &engine->fault);
        if (member->skips && !step->post_count)
            return true;
    }
    member->next_wait = 0;
    member->wait_end = member->skips ? step->own_waits : step->wait_count;
    member->slices_left = step->slices;
    member->ready_at = member->free_at;
    member->cause = NULL;
    if (!gather_waits(member))
        return false;
    if (member->ready_at <= engine->now)
        return run_step(engine, member);
    schedule(engine, member);
    return false;
}

static void wake_drawers(ts_engine *engine, ts_slot *slot) {
    for (; slot->draw_waiters;
         slot->draw_waiters = engine->members[slot->draw_waiters - 1].next_waiter)
        schedule(engine, &engine->members[slot->draw_waiters - 1]);
}

/* The first member of a cluster to need the next item draws it for all. Returns false to wait. */
static bool draw(ts_engine *engine, ts_member *member, int64_t number, ts_level *level) {
    ts_slot *slot = member->slot;
    int at = (int)(number % TS_TAKE_DEPTH);
    member->ready_at = member->free_at;
    if (member->free_at > engine->now) {
        schedule(engine, member);
        return false;
    }
    if (number == slot->draw_count) {
        if (slot->draws[at].unread) {
            member->next_waiter = slot->draw_waiters;
            slot->draw_waiters = member->id + 1;
            return false;
        }
        slot->draws[at].weight = 1;
        slot->draws[at].item = engine->next_taken++;
        if (engine->sampling->items_are_taken)
            slot->draws[at].item =
                ts_sample_item(engine->sampling, slot->draws[at].item, &slot->draws[at].weight);
        slot->draws[at].unread = engine->take_readers;
        slot->draw_count++;
    }
    level->taken = slot->draws[at].item;
    level->weight = slot->draws[at].weight;
    if (--slot->draws[at].unread == 0)
        wake_drawers(engine, slot);
    return true;
}

static bool has_part_in(ts_engine *engine, ts_member *member, const ts_step *enter) {
    for (const ts_step *step = enter + 1; step < enter + enter->jump; step++)
        if (is_selected(engine, member, step))
            return true;
    return false;
}

/* Leaves the member at the loop's NEXT step, just before its first iteration. */
__attribute__((noinline)) static void enter_loop(ts_engine *engine, ts_member *member) {
    const ts_step *step = member->step, *next = step + step->jump;
    const ts_loop *loop = &engine->kernel->loops[step->loop];
    ts_level *level = &member->levels[step->depth], *outer = level - 1;
    if (outer->step < 0) {
        member->step = next + 1 + next->exit_posts;
        return;
    }
    load_frame(engine, member, loop->parent, step->depth - 1, 0);
    int64_t trips = TS_MAX(ts_eval(loop->bound, member->frame, &engine->fault), 0);
    const ts_loop_sampling *sampled =
        engine->sampling->active ? &engine->sampling->loops[step->loop] : NULL;
    ts_sample_window window = sampled ? ts_sample_loop(sampled, trips) : whole_loop;
    if (window.skip && sampled->innermost && member->paces)
        member->slot->entered_at = engine->now + 1;
    *level = (ts_level){.step = -step->ahead - 1,
                        .trips = trips - window.skip,
                        .phase = member->phases[step->loop],
                        .framed = -1,
                        .window = window,
                        .weight = outer->weight};
    member->phases[step->loop] += level->trips;
    if (!trips || (step->selective && !has_part_in(engine, member, step)))
        level->step = level->trips - 1;
    member->step = next;
}

/* Returns false if the member now waits. */
static inline bool next_iteration(ts_engine *engine, ts_member *member) {
    const ts_step *step = member->step;
    ts_level *level = &member->levels[step->depth];
    const ts_loop *loop = &engine->kernel->loops[step->loop];
    bool more;
    if (loop->take) {
        if (!draw(engine, member, level->step + 1, level))
            return false;
        level->step++;
        more = level->taken < loop->bound->range.low;
    } else {
        more = ++level->step < level->trips;
        if (level->step == level->window.first || level->step == level->window.end)
            level->weight =
                level[-1].weight * (level->step == level->window.first ? level->window.weight : 1);
    }
    member->step += more ? step->jump + 1 : 1;
    return true;
}

static void finish(ts_engine *engine, ts_member *member) {
    ts_slot *slot = member->slot;
    slot->finished_at = TS_MAX(slot->finished_at, TS_MAX(member->horizon, member->free_at));
    if (--slot->running == 0)
        ts_heap_push(&engine->events, TS_MAX(slot->finished_at, engine->now),
                     engine->member_count + (slot - engine->slots));
}

void ts_member_advance(ts_engine *engine, ts_member *member) {
    for (;;) {
        ts_step_kind kind = member->step->kind;
        if (kind == TS_STEP_NODE || kind == TS_STEP_POST) {
            if (!begin_step(engine, member))
                return;
            member->step++;
        } else if (kind == TS_STEP_NEXT) {
            if (engine->fault.kind || !next_iteration(engine, member))
                return;
        } else if (kind == TS_STEP_ENTER) {
            enter_loop(engine, member);
        } else {
            finish(engine, member);
            return;
        }
    }
}

void ts_member_resume(ts_engine *engine, ts_member *member) {
    if (member->step->kind != TS_STEP_NEXT) {
        if (!run_step(engine, member))
            return;
        member->step++;
    }
    ts_member_advance(engine, member);
}
