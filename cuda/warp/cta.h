/* Running a kernel's CTAs, for real values. One thread runs a CTA, and several may run one grid. */
#ifndef TS_WARP_CTA_H
#define TS_WARP_CTA_H

#include "ptx/ptx.h"
#include "warp/memory.h"
#include <stdatomic.h>

enum { TS_MOST_CALL_DEPTH = 256, TS_BARRIERS = 16 };

/* A bump allocator, for malloc in a kernel. */
typedef struct {
    char *start;
    size_t bytes;
    atomic_size_t used_bytes;
} ts_device_heap;

/* What all CTAs of a launch share. */
typedef struct {
    const ts_function *kernel;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_bytes;
    int sms;
    const ts_memory *memory;
    const char *params, *grid_barrier; /* both are allocations */
    ts_device_heap *heap;
    int64_t most_instructions; /* of one CTA's warps together */
    atomic_bool is_stopped;
} ts_grid_run;

typedef enum {
    TS_NO_FAULT,
    TS_SPLIT_COLLECTIVE, /* which is right on a GPU, and gives wrong values here */
    /* A GPU would not notice these two, so the access is dropped and the CTA goes on. */
    TS_STRAY_LOAD,
    TS_STRAY_STORE,
    TS_WILD_ACCESS,
    TS_MISALIGNED,
    TS_ASSERTED,
    TS_TRAPPED,
    TS_BAD_JUMP,
    TS_CALLS_TOO_DEEP,
    TS_DEADLOCKED,
    TS_ENDLESS,
    TS_OUT_OF_MEMORY
} ts_cta_fault_kind;

typedef struct {
    ts_cta_fault_kind kind;
    const ts_instruction *instruction;
    int64_t cta;
    int thread;
    /* Of an access. */
    ts_address_space space;
    uint64_t address;
    int bytes;
    bool writes;
} ts_cta_fault;

/* What kernels have done to an allocation. */
typedef struct {
    uint64_t lowest, end; /* addresses; `end` is 0 if nothing was touched */
    bool is_read, is_written;
    const ts_instruction *steered_by; /* a load whose value can reach a branch or an address */
} ts_allocation_use;

/* Some lanes of one access, which all reach the same memory. */
typedef struct {
    ts_plane offsets; /* from `base`; those of the other lanes are harmless */
    char *base;
    uint64_t first; /* the address of `base` in its space; local memory has no lane's part in it */
    uint32_t lanes;
    int bytes;              /* of each lane */
    ts_address_space space; /* generic for lanes that were dropped */
    int allocation;
    bool is_uniform, writes;
} ts_reach;

/* One block's executions. */
typedef struct {
    int64_t warps, lanes;
    int64_t splits;                 /* after which its lanes went different ways */
    int64_t critical;               /* by the warp that took longest between each two barriers */
    int64_t slow_warps, slow_lanes; /* of its exact divisions, that a GPU leaves to a subroutine */
} ts_block_tally;

typedef struct ts_warp ts_warp;
typedef struct ts_watcher ts_watcher;
struct ts_watcher {
    /* `clock` counts the warp's instructions, and barriers bring the warps' clocks together. */
    void (*on_access)(ts_watcher *self, const ts_instruction *instruction, const ts_reach *reach,
                      int warp, uint64_t clock);
};

typedef struct {
    int threads, whole_warp_threads, expected; /* that have arrived; 0 expected for all */
    int true_threads;
} ts_barrier;

typedef struct {
    ts_grid_run *run;
    ts_allocation_use *uses; /* per allocation, the caller's */
    ts_watcher *watcher;     /* or NULL */
    int64_t index, instructions;
    ts_block_tally *tallies; /* per block of the module */
    int *tallied_blocks, tallied_count;
    ts_cta_fault fault; /* the first of the worst kind */

    ts_warp *warps;
    int warp_count, live_threads;
    char *shared;
    uint32_t shared_bytes, thread_local_bytes;
    uint32_t callee_frame_bytes, callee_local_bytes; /* of the largest function that it can call */
    int *last_allocations;                           /* per site: where it went last */
    ts_barrier barriers[TS_BARRIERS];
} ts_cta;

typedef enum {
    TS_CTA_ENDED,
    TS_CTA_STALLED, /* its warps only wait for another CTA; run it again later */
    TS_CTA_STOPPED  /* by a fault, its own or another's */
} ts_cta_state;

/* Chooses the handlers of all that the kernel can reach. Returns an instruction that has none, or
 * NULL. */
const ts_instruction *ts_prepare_kernel(const ts_function *kernel);

/* NULL if memory has run out. It can run one CTA after another. */
ts_cta *ts_cta_create(ts_grid_run *run, ts_allocation_use *uses);
void ts_cta_begin(ts_cta *cta, int64_t index, ts_watcher *watcher);
ts_cta_state ts_cta_run(ts_cta *cta);
void ts_cta_destroy(ts_cta *cta);

static inline int ts_cta_threads(const ts_grid_run *run) {
    return (int)(run->block[0] * run->block[1] * run->block[2]);
}
static inline int ts_cta_warps(const ts_grid_run *run) {
    return (ts_cta_threads(run) + TS_LANES - 1) / TS_LANES;
}
static inline int64_t ts_grid_ctas(const ts_grid_run *run) {
    return (int64_t)run->grid[0] * run->grid[1] * run->grid[2];
}
/* The coordinate along an axis of the item with this index, where x runs fastest. */
static inline uint32_t ts_coordinate(const uint32_t *sizes, int64_t index, int axis) {
    for (int i = 0; i < axis; i++)
        index /= sizes[i];
    return (uint32_t)(index % sizes[axis]);
}

#define TS_EACH_LANE(lane, lanes)                                                                  \
    for (uint32_t left_ = (lanes), lane; left_ && ((lane) = (uint32_t)__builtin_ctz(left_), 1);    \
         left_ &= left_ - 1)
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument
#define TS_ALL_LANES(lane) for (int lane = 0; (lane) < TS_LANES; (lane)++)

#endif
