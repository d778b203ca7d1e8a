/* What a cache holds between launches: for each tensor, its last part, since kernels end there. */
#ifndef TS_MODEL_CONTENTS_H
#define TS_MODEL_CONTENTS_H

#include <stdint.h>

enum { TS_FOREIGN = -1, TS_MAX_CACHED_TENSORS = 24 };

typedef struct {
    uint64_t identity; /* the same in every launch that is passed this tensor */
    int memory;        /* its number among the tensors of the launches at hand, if it is one */
    double share;      /* of the tensor */
    double room_bytes, dirty_bytes;
    double copies; /* room for each byte */
} ts_cached_tensor;

typedef struct {
    ts_cached_tensor items[TS_MAX_CACHED_TENSORS]; /* the least recently used first */
    int count;
} ts_contents;

/* Adds to the recent end, and evicts from the other. */
void ts_contents_push(ts_contents *contents, ts_cached_tensor tensor, double capacity_bytes);
double ts_contents_dirty_bytes(const ts_contents *contents);
/* Takes up to `bytes` of room from it, and returns the dirty bytes that go with them. */
double ts_cached_tensor_shrink(ts_cached_tensor *tensor, double bytes);

#endif
