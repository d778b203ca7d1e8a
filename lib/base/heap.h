/* A binary min-heap in memory that the caller provides. Ties go to the lower id, so the order is
 * total and equal input gives equal output. */
#ifndef TS_BASE_HEAP_H
#define TS_BASE_HEAP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t key, id;
} ts_heap_entry;

typedef struct {
    ts_heap_entry *entries; /* one more than the most it will hold */
    int64_t count;
} ts_heap;

/* For keys and ids of 0 or more; free of branches, which a heap would mispredict. */
static inline bool ts_heap_before(ts_heap_entry a, ts_heap_entry b) {
    return a.key < b.key + (a.id < b.id);
}

static inline void ts_heap_raise(ts_heap *heap, int64_t at, ts_heap_entry entry) {
    for (; at > 1 && ts_heap_before(entry, heap->entries[at / 2]); at /= 2)
        heap->entries[at] = heap->entries[at / 2];
    heap->entries[at] = entry;
}

static inline void ts_heap_push(ts_heap *heap, int64_t key, int64_t id) {
    ts_heap_raise(heap, ++heap->count, (ts_heap_entry){key, id});
}

static inline ts_heap_entry ts_heap_pop(ts_heap *heap) {
    ts_heap_entry *entries = heap->entries, least = entries[1], last = entries[heap->count--];
    int64_t hole = 1;
    for (int64_t child, count = heap->count; (child = 2 * hole) <= count; hole = child) {
        child += ts_heap_before(entries[child + 1], entries[child]);
        entries[hole] = entries[child];
    }
    ts_heap_raise(heap, hole > heap->count && hole > 1 ? hole / 2 : hole, last);
    return least;
}

#endif
