/* Divergence. A warp is a set of paths, and runs one block at a time of the path that is deepest in
 * calls and then earliest in its function. Paths that come to the same block merge. The blocks'
 * order (ptx/blocks.c) makes that the earliest place at which they can.
 *
 * Lanes that spin could keep out the very lanes that they wait for. So a loop that reads what other
 * threads change gives way now and then, to the warp's other paths and to the other warps. */
#include "warp/warp.h"

enum {
    TRIPS_TO_YIELD = 64,
    /* Until then, lanes that have given way are still waited for where the warp works together. */
    PATIENT_YIELDS = 16
};

static bool can_merge(const ts_path *a, const ts_path *b) {
    return a->block == b->block && a->depth == b->depth && a->function == b->function &&
           a->state == b->state && a->state != TS_AT_BARRIER;
}

void ts_add_path(ts_warp *warp, ts_path path) {
    if (path.lanes)
        warp->paths[warp->path_count++] = path;
}

static bool comes_before(const ts_path *a, const ts_path *b) {
    return a->depth != b->depth
               ? a->depth > b->depth
               : a->function->first_block + a->block < b->function->first_block + b->block;
}

static bool wake(ts_warp *warp, ts_path_state state) {
    bool found = false;
    for (int i = 0; i < warp->path_count; i++)
        if (warp->paths[i].state == state) {
            warp->paths[i].state = TS_RUNS;
            found = true;
        }
    return found;
}

/* Takes the next path out of the warp, with all that are at the same place. */
static bool take_path(ts_warp *warp, ts_path *path) {
    const ts_path *best = NULL;
    bool has_yielded = false;
    for (const ts_path *each = warp->paths; each < warp->paths + warp->path_count; each++) {
        has_yielded |= each->state == TS_HAS_YIELDED;
        if (each->state == TS_RUNS && (!best || comes_before(each, best)))
            best = each;
    }
    bool is_patient = has_yielded && warp->yields < PATIENT_YIELDS;
    if (!best)
        return !is_patient && wake(warp, TS_AT_WARP_SYNC) && take_path(warp, path);
    if (is_patient && best->function->blocks[best->block].converges)
        return false;
    *path = *best;
    for (int i = warp->path_count - 1; i >= 0; i--)
        if (can_merge(&warp->paths[i], path)) {
            path->lanes |= warp->paths[i].lanes;
            warp->paths[i] = warp->paths[--warp->path_count];
        }
    return true;
}

TS_INLINE uint32_t guarded_lanes(const ts_warp *warp, const ts_instruction *instruction,
                                 uint32_t lanes) {
    if (!instruction->is_guarded)
        return lanes;
    uint32_t holds = ts_true_lanes(ts_lanes_at(warp, &instruction->guard));
    return lanes & (instruction->guard_is_negated ? ~holds : holds);
}

TS_INLINE ts_block_tally *count(ts_warp *warp, const ts_path *path, const ts_block *block) {
    ts_cta *cta = warp->cta;
    int number = path->function->first_block + path->block;
    ts_block_tally *tally = warp->tally = &cta->tallies[number];
    if (!tally->warps++)
        cta->tallied_blocks[cta->tallied_count++] = number;
    if (!warp->counts[number]++)
        warp->counted_blocks[warp->counted_count++] = number;
    tally->lanes += __builtin_popcount(path->lanes);
    /* A latch counts too, so that an empty loop comes to the limit. */
    cta->instructions += block->count + block->is_latch;
    return tally;
}

static void branch_by_table(ts_warp *warp, ts_path path, const ts_instruction *branch) {
    const uint32_t *indices = ts_lanes_at(warp, branch->operands);
    TS_EACH_LANE(lane, path.lanes) {
        if (indices[lane] >= (uint32_t)branch->target_count) {
            ts_raise(warp, lane, (ts_cta_fault){.kind = TS_BAD_JUMP, .instruction = branch});
            return;
        }
        path.block = branch->targets[indices[lane]];
        path.lanes = 1U << lane;
        ts_add_path(warp, path);
    }
}

static void meet_in_warp(ts_warp *warp, ts_path path, const ts_instruction *instruction) {
    uint32_t members = 0;
    TS_EACH_LANE(lane, path.lanes)
        members |= ts_lanes_at(warp, instruction->operands)[lane];
    path.state = members & warp->live & ~path.lanes ? TS_AT_WARP_SYNC : TS_RUNS;
    ts_add_path(warp, path);
}

/* `path` has the lanes for which the block's last instruction holds. */
static void leave(ts_warp *warp, ts_path path, const ts_block *block, const ts_instruction *last) {
    ts_path after = path;
    after.block = block->next;
    switch (last->opcode) {
    case TS_PTX_BRA:
        path.block = last->targets[0];
        ts_add_path(warp, path);
        break;
    case TS_PTX_BRX:
        branch_by_table(warp, path, last);
        break;
    case TS_PTX_WARP_SYNC:
        meet_in_warp(warp, after, last);
        break;
    case TS_PTX_BAR:
        ts_arrive(warp, after, last);
        break;
    case TS_PTX_CALL:
        ts_call(warp, path, last);
        break;
    case TS_PTX_TRAP:
        ts_raise(warp, (uint32_t)__builtin_ctz(path.lanes),
                 (ts_cta_fault){.kind = TS_TRAPPED, .instruction = last});
        break;
    default:
        if (last->opcode == TS_PTX_RET && path.depth)
            ts_return(warp, path);
        else
            ts_exit_lanes(warp, path.lanes);
    }
}

/* Returns false if the path may not go on at once. */
static bool begin_trip(ts_warp *warp, ts_path *path, const ts_block *latch) {
    const ts_function *function = path->function;
    const ts_code_loop *loop = &function->loops[latch->loop];
    path->block = latch->next;
    if (warp->cta->instructions > warp->cta->run->most_instructions)
        ts_raise(warp, (uint32_t)__builtin_ctz(path->lanes),
                 (ts_cta_fault){.kind = TS_ENDLESS,
                                .instruction = &function->instructions[latch->first - 1]});
    if (ts_is_stopped(warp->cta))
        return false;
    if (!loop->yields || ++warp->spins < TRIPS_TO_YIELD)
        return true;
    warp->spins = 0;
    warp->yields++;
    path->state = TS_HAS_YIELDED;
    ts_add_path(warp, *path);
    return false;
}

TS_INLINE void run_guarded(ts_warp *warp, const ts_instruction *instruction) {
    uint32_t all = warp->lanes, lanes = guarded_lanes(warp, instruction, all);
    if (!lanes)
        return;
    ts_enable(warp, lanes);
    instruction->run(warp, instruction);
    ts_enable(warp, all);
}

/* Goes on from block to block for as long as no other path could come first. */
static void run_path(ts_warp *warp, ts_path path) {
    const ts_function *function = path.function;
    warp->banks[TS_IN_FRAME] = ts_frame_at(warp, path.depth);
    ts_enable(warp, path.lanes);
    for (;;) {
        const ts_block *block = &function->blocks[path.block];
        const ts_instruction *each = &function->instructions[block->first],
                             *end = each + block->count;
        ts_block_tally *tally = count(warp, &path, block);
        warp->has_only_polled &= function->loops[block->loop].polls;
        if (block->is_latch && !begin_trip(warp, &path, block))
            return;
        for (; each < end && each->run; each++) {
            warp->clock++;
            if (each->is_guarded)
                run_guarded(warp, each);
            else
                each->run(warp, each);
        }
        uint32_t leaving = each < end ? guarded_lanes(warp, each, path.lanes) : 0;
        if (leaving && (leaving != path.lanes || each->opcode != TS_PTX_BRA)) {
            ts_path others = path;
            others.block = block->next;
            others.lanes &= ~leaving;
            path.lanes = leaving;
            tally->splits += others.lanes != 0;
            ts_add_path(warp, others);
            leave(warp, path, block, each);
            return;
        }
        path.block = leaving ? each->targets[0] : block->next;
        if (warp->path_count) {
            ts_add_path(warp, path);
            return;
        }
    }
}

bool ts_run_warp(ts_warp *warp) {
    bool has_run = false;
    if (!wake(warp, TS_HAS_YIELDED))
        warp->yields = 0;
    warp->has_only_polled = true;
    for (ts_path path; !ts_is_stopped(warp->cta) && take_path(warp, &path); has_run = true)
        run_path(warp, path);
    return has_run;
}
