/* A cache: LRU over blocks, with write-back, merged misses, sectors and partitions. A line that
 * drops off the LRU ring is written back and fades, as retention.h says, on a second ring. The
 * cache knows that and the tensors' blocks, and nothing of where in the GPU it stands. */
#ifndef TS_MODEL_CACHE_H
#define TS_MODEL_CACHE_H

#include "model/blocks.h"
#include "model/contents.h"
#include "model/retention.h"

/* A tensor as one kernel cuts it. Views of one memory that cut it alike share their keys. */
typedef struct {
    int memory;
    const ts_tensor *tensor;
    ts_blocking blocking;
    double bytes; /* of the memory */
} ts_view;

typedef struct {
    int64_t key;
    ts_ticks ready_at;
    double filled_bytes, room_bytes; /* the latter is 0 while it fades */
    union {
        double dirty_bytes;
        double faded_at; /* what `evicted_bytes` was */
    };
    int32_t older, newer, chain, view;
    uint32_t corner;
    uint8_t partitions, sectors;
} ts_line;

typedef struct {
    ts_retention retention;
    double used_bytes, evicted_bytes;
    double remembered_bytes; /* for how much eviction a line fades */
    ts_view *views;
    int view_count;
    int64_t key_count, next_anonymous_key;
    double wanted_lines;
    ts_line *lines; /* line 0 closes the LRU ring, and line 1 that of the fading */
    int32_t *buckets;
    int32_t line_count, line_limit, free_line;
    int bucket_shift;
    ts_contents earlier; /* what is left of earlier launches, which is older than every line */
} ts_cache;

/* One access, and what came of it. */
typedef struct {
    int view;            /* -1 for memory that nothing else touches */
    uint32_t partitions; /* a bit for each that reads */
    bool writes, reads;
    bool is_apart; /* from its line's other readers, for long enough that their copies are gone */

    double bytes;       /* in whole sectors, where the blocks have them */
    double faded_bytes; /* of the missed: lines here and there, and not whole tiles */
    double far_bytes;   /* that came through another partition */
    double missed_bytes, dirtied_bytes, written_back_bytes;
    double new_bytes; /* that no line held: missed, first written, or left by an earlier launch */
    ts_ticks merged_until; /* the latest fill in flight that it met */
    int fills;
    int32_t filled_lines[64];
} ts_cache_access;

/* Make it, add each kernel's tensors, and then open it. */
ts_cache ts_cache_make(ts_retention retention, const ts_contents *earlier);
/* Adds a view for each of the kernel's tensors, from `view_count` on. `memories` numbers them, the
 * same memory alike. `anonymous_accesses` bounds those of each node that names no tensor. */
tilesim_status ts_cache_add_kernel(ts_cache *cache, ts_arena *arena, const ts_kernel *kernel,
                                   const int *memories, const ts_blocking *blockings,
                                   double anonymous_accesses, tilesim_error **error);
tilesim_status ts_cache_add_view(ts_cache *cache, ts_arena *arena, ts_view view,
                                 tilesim_error **error);
tilesim_status ts_cache_open(ts_cache *cache, ts_arena *arena, tilesim_error **error);

void ts_cache_touch(ts_cache *cache, const ts_window *window, ts_cache_access *access);
void ts_cache_pass_through(ts_cache *cache, double bytes, ts_cache_access *access);
/* Lets a view find what views that cut its memory another way have brought in. Returns the bytes
 * that are written back to make them fit. */
double ts_cache_hand_over(ts_cache *cache, int view);
/* What the lines hold, the least recently used memory first. */
tilesim_status ts_cache_summarise(const ts_cache *cache, ts_arena *arena, ts_contents *contents,
                                  tilesim_error **error);
/* In the lines, and in what is left of earlier launches. */
double ts_cache_dirty_bytes(const ts_cache *cache);

static inline void ts_cache_access_begin(ts_cache_access *access, int view, const ts_node *node,
                                         uint32_t partitions) {
    access->view = view;
    access->partitions = partitions;
    access->writes = node->op == TS_STORE;
    access->reads = ts_reads_memory(node);
    access->missed_bytes = access->dirtied_bytes = access->written_back_bytes = 0;
    access->bytes = access->new_bytes = access->faded_bytes = access->far_bytes = 0;
    access->is_apart = false;
    access->merged_until = 0;
    access->fills = 0;
}

/* Says when the access's misses arrive, for those who ask for the same blocks before then. */
static inline void ts_cache_fill(ts_cache *cache, const ts_cache_access *access,
                                 ts_ticks ready_at) {
    for (int i = 0; i < access->fills; i++)
        cache->lines[access->filled_lines[i]].ready_at = ready_at;
}

#endif
