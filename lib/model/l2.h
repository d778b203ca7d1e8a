/* L2: fully associative LRU over blocks, with write-back, merged misses and partitions. */
#ifndef TS_MODEL_L2_H
#define TS_MODEL_L2_H

#include "model/blocks.h"
#include "model/machine.h"

/* What L2 holds of one tensor between launches: its last `share`, since kernels end there. */
typedef struct {
    uint64_t identity;
    double share, room_bytes, dirty_bytes;
    double copies; /* room for each byte */
    int tensor;    /* in the kernel at hand, or -1 */
} ts_remnant;

enum { TS_MAX_REMNANTS = 24 };

typedef struct {
    ts_remnant items[TS_MAX_REMNANTS]; /* the least recently used first */
    int count;
} ts_remnants;

typedef struct {
    int64_t key;
    ts_ticks ready_at, touched_at;
    double filled_bytes, room_bytes, dirty_bytes, age_bytes;
    int32_t older, newer, chain, tensor;
    uint32_t corner, partitions;
} ts_line;

typedef struct {
    double capacity_bytes, used_bytes;
    double far_share; /* of lines, whose home is not in the reader's partition */
    ts_line *lines;   /* line 0 closes the LRU ring */
    int32_t *buckets;
    int32_t line_count, line_limit, free_line;
    int bucket_shift;
    int64_t next_anonymous_key;
    const ts_blocking *blockings;
    ts_remnants remnants;
    int first_remnant;
    /* For fast-forward only: the bytes that a full run would have brought in by now, and a bit for
     * each block ever seen. */
    double age_bytes;
    uint8_t *seen;
} ts_l2;

/* One access, and what came of it. */
typedef struct {
    ts_ticks now;
    int tensor;
    uint32_t partition; /* a bit */
    bool writes, reads;
    /* Where a long loop is sampled: how many iterations this one stands for, and when the loop was
     * entered. A block last touched before then may have been pushed out by the skipped ones. */
    double weight;
    ts_ticks entered_at;

    double missed_bytes, first_missed_bytes, dirtied_bytes, written_back_bytes;
    ts_ticks merged_until; /* the latest fill in flight that it met */
    int fills;
    int32_t filled_lines[64];
} ts_l2_access;

tilesim_status ts_l2_init(ts_l2 *l2, const ts_machine *machine, const ts_kernel *kernel,
                          double accesses, bool sampled, tilesim_error **error);
void ts_l2_touch(ts_l2 *l2, const ts_tensor *tensor, const ts_window *window, ts_l2_access *access);
/* For memory that nothing else touches. */
void ts_l2_pass_through(ts_l2 *l2, double bytes, ts_l2_access *access);

/* Says when the access's misses arrive, for those who ask for the same blocks before then. */
static inline void ts_l2_fill(ts_l2 *l2, const ts_l2_access *access, ts_ticks ready_at) {
    for (int i = 0; i < access->fills; i++)
        l2->lines[access->filled_lines[i]].ready_at = ready_at;
}

/* What L2 holds at the kernel's end. A tensor of the kernel is known by its index alone. */
tilesim_status ts_l2_summarise(const ts_l2 *l2, const ts_kernel *kernel, ts_remnants *remnants,
                               tilesim_error **error);
/* Adds to the recent end, and evicts from the other. */
void ts_remnants_push(ts_remnants *remnants, ts_remnant remnant, double capacity_bytes);

#endif
