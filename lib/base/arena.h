/* Zeroed memory that is released all at once. */
#ifndef TS_BASE_ARENA_H
#define TS_BASE_ARENA_H

#include "base/error.h"

/* Start from {0}. */
typedef struct {
    struct ts_chunk *chunks;
    char *next;
    size_t room_bytes, chunk_bytes;
} ts_arena;

/* Each returns NULL only when memory has run out. */
void *ts_alloc(ts_arena *arena, size_t count, size_t item_bytes);
/* Not zeroed: for a large array that may stay mostly unused. */
void *ts_reserve(ts_arena *arena, size_t count, size_t item_bytes);
char *ts_strndup(ts_arena *arena, const char *string, size_t length);
char *ts_strdup(ts_arena *arena, const char *string);
/* Room for one more item. An array's capacity follows from its count, so none is stored. */
void *ts_grow(ts_arena *arena, void *array, size_t count, size_t item_bytes);
void ts_arena_release(ts_arena *arena);

/* These return from the calling function when memory runs out. */
#define TS_NEED(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return TS_NO_MEMORY();                                                                 \
    } while (0)
#define TS_ITEM_BYTES(array) sizeof(__typeof__(*(array)))
#define TS_NEW(arena, pointer, count)                                                              \
    TS_NEED((pointer) = ts_alloc(arena, (size_t)(count), TS_ITEM_BYTES(pointer)))
#define TS_PUSH(arena, array, count, ...)                                                          \
    do {                                                                                           \
        void *grown_ = ts_grow(arena, (void *)(array), (size_t)(count), TS_ITEM_BYTES(array));     \
        TS_NEED(grown_);                                                                           \
        (array) = grown_;                                                                          \
        (array)[count] = __VA_ARGS__;                                                              \
        (count)++;                                                                                 \
    } while (0)

#endif
