#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

struct ts_chunk {
    struct ts_chunk *older;
    max_align_t data[];
};

enum { FIRST_CHUNK_BYTES = 4096, LARGEST_CHUNK_BYTES = 1 << 20 };

/* Under AddressSanitizer each object is its own allocation, so that overruns are seen. */
#ifdef TS_SEPARATE_ALLOCATIONS
enum { SHARE_CHUNKS = 0 };
#else
enum { SHARE_CHUNKS = 1 };
#endif

static void *add_chunk(ts_arena *arena, size_t bytes, bool zeroed) {
    struct ts_chunk *chunk =
        zeroed ? calloc(1, sizeof *chunk + bytes) : malloc(sizeof *chunk + bytes);
    if (!chunk)
        return NULL;
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    return chunk->data;
}

void *ts_alloc(ts_arena *arena, size_t count, size_t item_bytes) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 4)
        return NULL;
    if (!SHARE_CHUNKS)
        return add_chunk(arena, bytes, true);
    bytes = bytes ? (bytes + 7) & ~(size_t)7 : 8;
    if (bytes > arena->room_bytes) {
        size_t chunk_bytes = arena->chunk_bytes ? arena->chunk_bytes : FIRST_CHUNK_BYTES;
        if (bytes > chunk_bytes / 2)
            return add_chunk(arena, bytes, true);
        char *data = add_chunk(arena, chunk_bytes, true);
        if (!data)
            return NULL;
        arena->next = data;
        arena->room_bytes = chunk_bytes;
        arena->chunk_bytes = TS_MIN(2 * chunk_bytes, (size_t)LARGEST_CHUNK_BYTES);
    }
    void *memory = arena->next;
    arena->next += bytes;
    arena->room_bytes -= bytes;
    return memory;
}

void *ts_reserve(ts_arena *arena, size_t count, size_t item_bytes) {
    size_t bytes;
    return __builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 4
               ? NULL
               : add_chunk(arena, bytes, false);
}

char *ts_strndup(ts_arena *arena, const char *string, size_t length) {
    char *copy = ts_alloc(arena, length + 1, 1);
    return copy ? memcpy(copy, string, length) : NULL;
}

char *ts_strdup(ts_arena *arena, const char *string) {
    return ts_strndup(arena, string, strlen(string));
}

void *ts_grow(ts_arena *arena, void *array, size_t count, size_t item_bytes) {
    bool full = !array || (count >= 2 && (count & (count - 1)) == 0);
    if (!full)
        return array;
    void *larger = ts_alloc(arena, count ? 2 * count : 2, item_bytes);
    if (larger && array)
        memcpy(larger, array, count * item_bytes);
    return larger;
}

void ts_arena_release(ts_arena *arena) {
    while (arena->chunks) {
        struct ts_chunk *older = arena->chunks->older;
        free(arena->chunks);
        arena->chunks = older;
    }
    *arena = (ts_arena){0};
}
