/* A binary min-heap in memory that the caller provides. Ties go to the lower id, so the order is
 * total and equal input gives equal output. */
#ifndef TS_BASE_HEAP_H
#define TS_BASE_HEAP_H

#include <stdbool.h>
#include <stdint.h>

/* The key above the id, so that one comparison orders both. Neither is negative. */
__extension__ typedef unsigned __int128 __attribute__((aligned(8))) ts_heap_entry;

typedef struct {
    ts_heap_entry *entries; /* one more than the most it will hold */
    uint64_t count;
} ts_heap;

static inline int64_t ts_heap_key(ts_heap_entry entry) {
    return (int64_t)(entry >> 64);
}
static inline int64_t ts_heap_id(ts_heap_entry entry) {
    return (int64_t)(uint64_t)entry;
}

static inline void ts_heap_raise(ts_heap_entry *entries, uint64_t at, ts_heap_entry entry) {
    for (; at > 1 && entry < entries[at / 2]; at /= 2)
        entries[at] = entries[at / 2];
    entries[at] = entry;
}

static inline void ts_heap_push(ts_heap *heap, int64_t key, int64_t id) {
    ts_heap_raise(heap->entries, ++heap->count, (ts_heap_entry)key << 64 | (uint64_t)id);
}

/* The hole sinks to the bottom without a branch to mispredict, and the last entry rises from there.
 */
static inline ts_heap_entry ts_heap_pop(ts_heap *heap) {
    ts_heap_entry *entries = heap->entries, least = entries[1];
    uint64_t hole = 1, last = heap->count--;
    for (uint64_t child; (child = 2 * hole) < last; hole = child) {
        child += entries[child + 1] < entries[child];
        entries[hole] = entries[child];
    }
    ts_heap_raise(entries, hole == last && hole > 1 ? hole / 2 : hole, entries[last]);
    return least;
}

#endif
