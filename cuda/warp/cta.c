/* A CTA: its memory, its barriers, and its warps, which run in turn until each has to wait. */
#include "warp/warp.h"

#include <stdlib.h>
#include <string.h>

/* Local memory is indexed by 32 bits for a whole warp. */
enum { MOST_THREAD_LOCAL_BYTES = 1 << 20 };

#define BITS_FROM(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
const ts_plane ts_lane_bits = {{BITS_FROM(0), BITS_FROM(4), BITS_FROM(8), BITS_FROM(12),
                                BITS_FROM(16), BITS_FROM(20), BITS_FROM(24), BITS_FROM(28)}};

static void fill(ts_plane *plane, uint32_t value) {
    TS_ALL_LANES(l)
        plane->lane[l] = value;
}

static void set_specials(ts_warp *warp) {
    const ts_grid_run *run = warp->cta->run;
    ts_plane *planes = warp->specials;
    TS_ALL_LANES(l) {
        uint32_t own = 1U << l, below = own - 1;
        for (int axis = 0; axis < 3; axis++)
            planes[TS_SPECIAL_TID_X + axis].lane[l] =
                ts_coordinate(run->block, warp->index * TS_LANES + l, axis);
        planes[TS_SPECIAL_LANEID].lane[l] = (uint32_t)l;
        planes[TS_SPECIAL_LANEMASK_EQ].lane[l] = own;
        planes[TS_SPECIAL_LANEMASK_LT].lane[l] = below;
        planes[TS_SPECIAL_LANEMASK_LE].lane[l] = below | own;
        planes[TS_SPECIAL_LANEMASK_GT].lane[l] = ~(below | own);
        planes[TS_SPECIAL_LANEMASK_GE].lane[l] = ~below;
    }
    for (int axis = 0; axis < 3; axis++) {
        fill(&planes[TS_SPECIAL_NTID_X + axis], run->block[axis]);
        fill(&planes[TS_SPECIAL_NCTAID_X + axis], run->grid[axis]);
    }
    fill(&planes[TS_SPECIAL_WARPID], (uint32_t)warp->index);
    fill(&planes[TS_SPECIAL_NWARPID], (uint32_t)warp->cta->warp_count);
    fill(&planes[TS_SPECIAL_NSMID], (uint32_t)run->sms);
    fill(&planes[TS_SPECIAL_DYNAMIC_SMEM_SIZE], run->dynamic_shared_bytes);
    fill(&planes[TS_SPECIAL_TOTAL_SMEM_SIZE], warp->cta->shared_bytes);
    /* Cooperative groups find their grid's barrier in these two. */
    fill(&planes[TS_SPECIAL_ENVREG1], (uint32_t)((uintptr_t)run->grid_barrier >> 32));
    fill(&planes[TS_SPECIAL_ENVREG2], (uint32_t)(uintptr_t)run->grid_barrier);
    fill(&planes[TS_SPECIAL_PARAMS], (uint32_t)(uintptr_t)run->params);
    fill(&planes[TS_SPECIAL_PARAMS_HIGH], (uint32_t)((uintptr_t)run->params >> 32));
}

/* calloc leaves the pages of deep calls untouched, and does not align to a plane. */
static void *aligned(void *memory) {
    return (char *)memory + (-(uintptr_t)memory & (_Alignof(ts_plane) - 1));
}

static bool make_warp(ts_cta *cta, ts_warp *warp) {
    const ts_function *kernel = cta->run->kernel;
    size_t blocks = (size_t)kernel->module->block_count,
           frame_bytes = kernel->frame_bytes + (size_t)cta->callee_frame_bytes * TS_MOST_CALL_DEPTH;
    warp->cta = cta;
    warp->index = (int)(warp - cta->warps);
    warp->frame_room = calloc(frame_bytes + sizeof(ts_plane), 1);
    warp->local = calloc((size_t)cta->thread_local_bytes + 1, TS_LANES);
    warp->counts = calloc(blocks, sizeof *warp->counts);
    warp->counted_blocks = calloc(blocks, sizeof *warp->counted_blocks);
    if (!warp->frame_room || !warp->local || !warp->counts || !warp->counted_blocks)
        return false;
    warp->frames = aligned(warp->frame_room);
    warp->banks[TS_IN_CONSTANTS] = (char *)kernel->module->constants;
    warp->banks[TS_IN_SPECIALS] = (char *)warp->specials;
    set_specials(warp);
    return true;
}

ts_cta *ts_cta_create(ts_grid_run *run, ts_allocation_use *uses) {
    const ts_function *kernel = run->kernel;
    ts_cta *cta = calloc(1, sizeof *cta);
    if (!cta)
        return NULL;
    *cta = (ts_cta){
        .run = run, .uses = uses, .shared_bytes = kernel->shared_bytes + run->dynamic_shared_bytes};
    for (int i = 1; i < kernel->reached_count; i++) {
        cta->callee_frame_bytes = TS_MAX(cta->callee_frame_bytes, kernel->reached[i]->frame_bytes);
        cta->callee_local_bytes =
            TS_MAX(cta->callee_local_bytes, ts_local_room(kernel->reached[i]));
    }
    cta->thread_local_bytes =
        TS_MIN(ts_local_base(cta, TS_MOST_CALL_DEPTH + 1), MOST_THREAD_LOCAL_BYTES);
    size_t blocks = (size_t)kernel->module->block_count,
           warp_bytes = (size_t)ts_cta_warps(run) * sizeof *cta->warps;
    cta->tallies = calloc(blocks, sizeof *cta->tallies);
    cta->tallied_blocks = calloc(blocks, sizeof *cta->tallied_blocks);
    cta->last_allocations = calloc((size_t)kernel->module->site_count + 1, sizeof(int));
    cta->shared = calloc((size_t)cta->shared_bytes + 1, 1);
    cta->warps = aligned_alloc(_Alignof(ts_warp), warp_bytes);
    bool is_whole =
        cta->tallies && cta->tallied_blocks && cta->last_allocations && cta->shared && cta->warps;
    if (is_whole) {
        memset(cta->warps, 0, warp_bytes);
        cta->warp_count = ts_cta_warps(run);
    }
    for (int i = 0; is_whole && i < cta->warp_count; i++)
        is_whole = make_warp(cta, &cta->warps[i]);
    if (!is_whole)
        ts_cta_destroy(cta);
    return is_whole ? cta : NULL;
}

void ts_cta_destroy(ts_cta *cta) {
    if (!cta)
        return;
    for (int i = 0; i < cta->warp_count; i++) {
        free(cta->warps[i].frame_room);
        free(cta->warps[i].local);
        free(cta->warps[i].counts);
        free(cta->warps[i].counted_blocks);
    }
    free(cta->warps);
    free(cta->shared);
    free(cta->last_allocations);
    free(cta->tallied_blocks);
    free(cta->tallies);
    free(cta);
}

void ts_cta_begin(ts_cta *cta, int64_t index, ts_watcher *watcher) {
    const ts_grid_run *run = cta->run;
    uint32_t coordinates[3];
    for (int axis = 0; axis < 3; axis++)
        coordinates[axis] = ts_coordinate(run->grid, index, axis);
    while (cta->tallied_count)
        cta->tallies[cta->tallied_blocks[--cta->tallied_count]] = (ts_block_tally){0};
    memset(cta->barriers, 0, sizeof cta->barriers);
    cta->index = index;
    cta->watcher = watcher;
    cta->instructions = 0;
    cta->live_threads = ts_cta_threads(run);
    for (ts_warp *warp = cta->warps; warp < cta->warps + cta->warp_count; warp++) {
        int threads = TS_MIN(cta->live_threads - warp->index * TS_LANES, TS_LANES);
        for (int axis = 0; axis < 3; axis++)
            fill(&warp->specials[TS_SPECIAL_CTAID_X + axis], coordinates[axis]);
        fill(&warp->specials[TS_SPECIAL_SMID], (uint32_t)(index % run->sms));
        warp->live = UINT32_MAX >> (TS_LANES - threads);
        warp->paths[0] = (ts_path){.function = run->kernel, .lanes = warp->live};
        warp->path_count = 1;
        warp->spins = warp->yields = 0;
        warp->clock = warp->missed_lanes = 0;
    }
}

void ts_raise(ts_warp *warp, uint32_t lane, ts_cta_fault fault) {
    ts_cta *cta = warp->cta;
    fault.cta = cta->index;
    fault.thread = warp->index * TS_LANES + (int)lane;
    if (cta->fault.kind < TS_MIN(fault.kind, TS_WILD_ACCESS))
        cta->fault = fault;
    if (fault.kind >= TS_WILD_ACCESS)
        atomic_store(&cta->run->is_stopped, true);
}

/* When all warps have met, the one that came last is on the CTA's critical path. */
static void settle(ts_cta *cta) {
    const ts_warp *last = cta->warps;
    for (int i = 1; i < cta->warp_count; i++)
        last = cta->warps[i].clock > last->clock ? &cta->warps[i] : last;
    for (int i = 0; i < last->counted_count; i++)
        cta->tallies[last->counted_blocks[i]].critical += last->counts[last->counted_blocks[i]];
    for (ts_warp *warp = cta->warps; warp < cta->warps + cta->warp_count; warp++) {
        warp->clock = last->clock;
        while (warp->counted_count)
            warp->counts[warp->counted_blocks[--warp->counted_count]] = 0;
    }
}

static void give_result(ts_warp *warp, const ts_path *path, const ts_barrier *barrier) {
    const ts_instruction *instruction = path->barrier;
    bool holds = ts_has_word(instruction, TS_WORD_AND) ? barrier->true_threads == barrier->threads
                                                       : barrier->true_threads > 0;
    uint32_t *result = (uint32_t *)(ts_frame_at(warp, path->depth) + instruction->operands->offset);
    TS_EACH_LANE(lane, instruction->operands->reg < 0 ? 0 : path->lanes)
        result[lane] = ts_has_word(instruction, TS_WORD_POPC) ? (uint32_t)barrier->true_threads
                                                              : -(uint32_t)holds;
}

static void open_if_full(ts_cta *cta, int id) {
    ts_barrier *barrier = &cta->barriers[id];
    bool has_all = barrier->threads >= cta->live_threads;
    if (!barrier->threads ||
        !(has_all || (barrier->expected && barrier->whole_warp_threads >= barrier->expected)))
        return;
    for (ts_warp *warp = cta->warps; warp < cta->warps + cta->warp_count; warp++)
        for (ts_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
            if (path->state != TS_AT_BARRIER || path->barrier_id != id)
                continue;
            if (path->barrier->results)
                give_result(warp, path, barrier);
            path->state = TS_RUNS;
        }
    *barrier = (ts_barrier){0};
    if (has_all)
        settle(cta);
}

void ts_arrive(ts_warp *warp, ts_path path, const ts_instruction *instruction) {
    uint32_t lane = (uint32_t)__builtin_ctz(path.lanes);
    int sources = ts_source_count(instruction), threads = __builtin_popcount(path.lanes);
    path.barrier = instruction;
    path.barrier_id = (int)(ts_lanes_at(warp, ts_source_of(instruction, 0))[lane] % TS_BARRIERS);
    path.state = ts_has_word(instruction, TS_WORD_ARRIVE) ? TS_RUNS : TS_AT_BARRIER;
    ts_barrier *barrier = &warp->cta->barriers[path.barrier_id];
    barrier->threads += threads;
    /* A barrier with a count takes a warp's lanes that have exited to be there. */
    barrier->whole_warp_threads += path.lanes == warp->live ? TS_LANES : threads;
    if (sources > 1 + instruction->results)
        barrier->expected = (int)ts_lanes_at(warp, ts_source_of(instruction, 1))[lane];
    if (instruction->results) {
        uint32_t holds = ts_true_lanes(ts_lanes_at(warp, ts_source_of(instruction, sources - 1)));
        barrier->true_threads +=
            __builtin_popcount((instruction->negates_last ? ~holds : holds) & path.lanes);
    }
    ts_add_path(warp, path);
    open_if_full(warp->cta, path.barrier_id);
}

void ts_exit_lanes(ts_warp *warp, uint32_t lanes) {
    warp->live &= ~lanes;
    warp->cta->live_threads -= __builtin_popcount(lanes);
}

static void raise_deadlock(ts_cta *cta) {
    ts_warp *warp = cta->warps;
    while (!warp->path_count)
        warp++;
    ts_raise(warp, (uint32_t)__builtin_ctz(warp->paths->lanes),
             (ts_cta_fault){.kind = TS_DEADLOCKED, .instruction = warp->paths->barrier});
}

ts_cta_state ts_cta_run(ts_cta *cta) {
    for (bool was_idle = false; cta->live_threads;) {
        bool has_run = false, has_only_polled = true;
        for (ts_warp *warp = cta->warps; warp < cta->warps + cta->warp_count && !ts_is_stopped(cta);
             warp++)
            if (warp->path_count && ts_run_warp(warp)) {
                has_run = true;
                has_only_polled &= warp->has_only_polled;
            }
        /* Threads that have exited no longer hold a barrier up. */
        for (int id = 0; id < TS_BARRIERS && cta->live_threads && (!has_run || has_only_polled);
             id++)
            open_if_full(cta, id);
        if (!has_run && was_idle && !ts_is_stopped(cta))
            raise_deadlock(cta);
        if (ts_is_stopped(cta))
            return TS_CTA_STOPPED;
        if (has_run && has_only_polled)
            return TS_CTA_STALLED;
        was_idle = !has_run;
    }
    settle(cta);
    return TS_CTA_ENDED;
}
