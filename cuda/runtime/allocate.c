/* Making, finding and freeing memory. */
#include "runtime/runtime.h"

enum { UNREGISTERED, HOST, DEVICE, MANAGED, NO_DEVICE = -2 };
enum { RESERVED_NOW = 5, RESERVED_MOST, USED_NOW, USED_MOST, POOL_ATTRIBUTES };

typedef struct {
    ts_handle start;
    size_t bytes;
    ts_memory_kind kind;
    unsigned flags;
    ts_handle pool; /* or 0 */
} block;

/* It keeps no memory back, so what it has reserved is what is in use. */
typedef struct {
    ts_handle handle;
    uint64_t attributes[POOL_ATTRIBUTES];
} pool;

typedef struct {
    int type, device;
    const void *on_device, *on_host;
#if TS_CUDA_MAJOR >= 13
    long unused[8];
#endif
} pointer_attributes;

static ts_table blocks, pools;
static ts_handle current_pool = TS_DEFAULT_POOL;

static void add_block(block added) {
    *(block *)ts_table_add(&blocks, added.start, sizeof added) = added;
}

static ts_code allocate(void **start, block wanted) {
    TS_PASS(TS_GIVE(start, NULL));
    if (!wanted.bytes)
        return TS_CUDA_OK;
    *start = ts_gpu_allocate(wanted.bytes, wanted.kind);
    if (!*start)
        return TS_REJECT(
            NO_MEMORY,
            "%zu bytes are more than the GPU or the host has free; run a smaller problem",
            wanted.bytes);
    wanted.start = (ts_handle)*start;
    add_block(wanted);
    return TS_CUDA_OK;
}

static void count_use(pool *from, uint64_t added_bytes) {
    uint64_t *attributes = from->attributes, used_bytes = attributes[USED_NOW] + added_bytes;
    attributes[USED_NOW] = attributes[RESERVED_NOW] = used_bytes;
    attributes[USED_MOST] = TS_MAX(attributes[USED_MOST], used_bytes);
    attributes[RESERVED_MOST] = TS_MAX(attributes[RESERVED_MOST], used_bytes);
}

void ts_release_block(const void *start) {
    block *found = ts_table_find(&blocks, (ts_handle)start);
    if (!found)
        return;
    pool *from = ts_table_find(&pools, found->pool);
    if (from)
        count_use(from, -found->bytes);
    ts_gpu_release(ts_host_pointer(found->start));
    ts_table_remove(&blocks, found);
}

void ts_reset_memory(void) {
    for (const block *left; (left = ts_table_any(&blocks));)
        ts_release_block(ts_host_pointer(left->start));
    ts_table_clear(&pools);
    current_pool = TS_DEFAULT_POOL;
}

static bool starts_block(const void *start, ts_memory_kind kind) {
    const block *found = ts_table_find(&blocks, (ts_handle)start);
    return found && found->kind == kind;
}

static ts_code check_freeable(const void *start) {
    if (!start || starts_block(start, TS_DEVICE_MEMORY) || starts_block(start, TS_MANAGED_MEMORY))
        return TS_CUDA_OK;
    return TS_REJECT(BAD_VALUE, "no device allocation starts at the pointer; was it freed before?");
}

ts_code ts_check_range(const void *start, size_t bytes, bool may_be_pageable, const char *role) {
    const ts_allocation *found = ts_gpu_find(start);
    if (!start || (!found && !may_be_pageable))
        return TS_REJECT(BAD_VALUE, "the %s is %s", role,
                         start ? "not memory that the GPU can reach" : "a null pointer");
    if (found && !ts_allocation_holds(found, (uintptr_t)start, bytes))
        return TS_REJECT(
            BAD_VALUE, "the %s is %zu bytes, from byte %td of an allocation of %zu; check the size",
            role, bytes, (const char *)start - found->start, found->bytes);
    if (bytes > PTRDIFF_MAX)
        return TS_REJECT(BAD_VALUE, "the %s has a negative size", role);
    return TS_CUDA_OK;
}

TS_API(cudaMalloc, void **start, size_t bytes) {
    TS_ENTER();
    return allocate(start, (block){.bytes = bytes, .kind = TS_DEVICE_MEMORY});
}

TS_API(cudaMallocManaged, void **start, size_t bytes) {
    TS_ENTER();
    return allocate(start, (block){.bytes = bytes, .kind = TS_MANAGED_MEMORY});
}

TS_API(cudaMallocHost, void **start, size_t bytes) {
    TS_ENTER();
    return allocate(start, (block){.bytes = bytes, .kind = TS_PINNED_MEMORY});
}

TS_API(cudaHostAlloc, void **start, size_t bytes, unsigned flags) {
    TS_ENTER();
    return allocate(start, (block){.bytes = bytes, .kind = TS_PINNED_MEMORY, .flags = flags});
}

static ts_code allocate_rows(void **start, size_t *pitch_bytes, ts_extent extent) {
    size_t pitches = extent.x_bytes / TS_PITCH_BYTES + (extent.x_bytes % TS_PITCH_BYTES != 0),
           bytes;
    TS_PASS(TS_GIVE(pitch_bytes, pitches * TS_PITCH_BYTES));
    if (__builtin_mul_overflow(pitches, TS_PITCH_BYTES, &bytes) ||
        __builtin_mul_overflow(bytes, extent.rows, &bytes) ||
        __builtin_mul_overflow(bytes, extent.layers, &bytes))
        return TS_REJECT(NO_MEMORY, "its size overflows; check the extent");
    return allocate(start, (block){.bytes = bytes, .kind = TS_DEVICE_MEMORY});
}

TS_API(cudaMallocPitch, void **start, size_t *pitch_bytes, size_t width_bytes, size_t rows) {
    TS_ENTER();
    return allocate_rows(start, pitch_bytes, (ts_extent){width_bytes, rows, 1});
}

TS_API(cudaMalloc3D, ts_pitched *memory, ts_extent extent) {
    TS_ENTER();
    void *start;
    size_t pitch_bytes;
    TS_PASS(TS_NOT_NULL(memory));
    TS_PASS(allocate_rows(&start, &pitch_bytes, extent));
    *memory = (ts_pitched){start, pitch_bytes, extent.x_bytes, extent.rows};
    return TS_CUDA_OK;
}

TS_API(cudaFree, void *start) {
    TS_ENTER();
    TS_PASS(check_freeable(start));
    ts_release_block(start);
    return TS_CUDA_OK;
}

TS_API(cudaFreeHost, void *start) {
    TS_ENTER();
    if (start && !starts_block(start, TS_PINNED_MEMORY))
        return TS_REJECT(BAD_VALUE,
                         "no pinned allocation starts at the pointer; was it freed before?");
    ts_release_block(start);
    return TS_CUDA_OK;
}

TS_API(cudaHostRegister, void *start, size_t bytes, unsigned flags) {
    TS_ENTER();
    if (!start || !bytes || bytes > PTRDIFF_MAX)
        return TS_REJECT(BAD_VALUE, "it was given no memory");
    if (!ts_gpu_adopt(start, bytes))
        return TS_REJECT(REGISTERED, "the GPU can already reach some of the memory");
    add_block((block){(ts_handle)start, bytes, TS_ADOPTED_MEMORY, flags, 0});
    return TS_CUDA_OK;
}

TS_API(cudaHostUnregister, void *start) {
    TS_ENTER();
    if (!starts_block(start, TS_ADOPTED_MEMORY))
        return TS_REJECT(NOT_REGISTERED, "no registered memory starts at the pointer");
    ts_release_block(start);
    return TS_CUDA_OK;
}

static ts_code find_pinned(const void *address, const block **pinned) {
    const ts_allocation *found = ts_gpu_find(address);
    *pinned = found ? ts_table_find(&blocks, (ts_handle)found->start) : NULL;
    return *pinned && found->kind != TS_DEVICE_MEMORY
               ? TS_CUDA_OK
               : TS_REJECT(BAD_VALUE,
                           "the memory is not pinned; use cudaHostAlloc or cudaHostRegister");
}

TS_API(cudaHostGetDevicePointer, void **on_device, void *on_host) {
    TS_ENTER();
    const block *pinned;
    TS_PASS(find_pinned(on_host, &pinned));
    return TS_GIVE(on_device, on_host);
}

TS_API(cudaHostGetFlags, unsigned *flags, void *on_host) {
    TS_ENTER();
    const block *pinned;
    TS_PASS(find_pinned(on_host, &pinned));
    return TS_GIVE(flags, pinned->flags);
}

TS_API(cudaPointerGetAttributes, pointer_attributes *attributes, const void *address) {
    TS_ENTER();
    const ts_allocation *found = ts_gpu_find(address);
    int type = !found                                                                ? UNREGISTERED
               : ts_is_managed(found)                                                ? MANAGED
               : found->kind == TS_PINNED_MEMORY || found->kind == TS_ADOPTED_MEMORY ? HOST
                                                                                     : DEVICE;
    return TS_GIVE(attributes, (pointer_attributes){.type = type,
                                                    .device = found ? 0 : NO_DEVICE,
                                                    .on_device = found ? address : NULL,
                                                    .on_host = type == DEVICE ? NULL : address});
}

TS_API(cudaMemGetInfo, size_t *free_bytes, size_t *total_bytes) {
    TS_ENTER();
    size_t dram_bytes = (size_t)ts_gpu_properties_of()->dram_bytes,
           used_bytes = ts_gpu_used_bytes();
    if (free_bytes)
        *free_bytes = dram_bytes - TS_MIN(used_bytes, dram_bytes);
    if (total_bytes)
        *total_bytes = dram_bytes;
    return TS_CUDA_OK;
}

/* Nothing migrates, so only the range matters, and CUDA 12 and 13 differ after it. */
static ts_code check_managed(const void *start, size_t bytes) {
    TS_PASS(ts_check_range(start, bytes, false, "range"));
    return ts_is_managed(ts_gpu_find(start)) ? TS_CUDA_OK
                                             : TS_REJECT(BAD_VALUE, "the memory is not managed");
}

TS_API_PAIR(cudaMemAdvise, cudaMemAdvise_v2, const void *start, size_t bytes) {
    TS_ENTER();
    return check_managed(start, bytes);
}

TS_PTSZ_API(cudaMemPrefetchAsync, const void *start, size_t bytes) {
    TS_ENTER();
    return check_managed(start, bytes);
}
TS_ALIAS(cudaMemPrefetchAsync_v2, cudaMemPrefetchAsync);
TS_ALIAS(cudaMemPrefetchAsync_v2_ptsz, cudaMemPrefetchAsync);

static pool *add_pool(ts_handle handle) {
    pool *added = ts_table_add(&pools, handle, sizeof *added);
    *added = (pool){handle, {0, 1, 1, 1}}; /* the three ways to reuse memory start on */
    return added;
}

static ts_code find_pool(ts_handle handle, pool **found) {
    *found = ts_table_find(&pools, handle);
    if (!*found && handle == TS_DEFAULT_POOL)
        *found = add_pool(handle);
    return *found ? TS_CUDA_OK : TS_REJECT(BAD_VALUE, "there is no such pool");
}

/* Under capture too the memory is made now, since a graph's allocation has a fixed address. */
static ts_code allocate_from(ts_handle handle, void **start, size_t bytes, ts_handle stream) {
    pool *from;
    ts_handle graph;
    TS_PASS(ts_stream_capture(stream, &graph));
    TS_PASS(find_pool(handle, &from));
    TS_PASS(allocate(start, (block){.bytes = bytes, .kind = TS_DEVICE_MEMORY, .pool = handle}));
    count_use(from, bytes);
    return TS_CUDA_OK;
}

TS_PTSZ_API(cudaMallocAsync, void **start, size_t bytes, ts_handle stream) {
    TS_ENTER();
    return allocate_from(current_pool, start, bytes, stream);
}

TS_PTSZ_API(cudaMallocFromPoolAsync, void **start, size_t bytes, ts_handle from, ts_handle stream) {
    TS_ENTER();
    return allocate_from(from, start, bytes, stream);
}

TS_PTSZ_API(cudaFreeAsync, void *start, ts_handle stream) {
    TS_ENTER();
    ts_handle graph;
    TS_PASS(ts_stream_capture(stream, &graph));
    TS_PASS(check_freeable(start));
    if (graph)
        ts_capture_keep(graph, start);
    else
        ts_release_block(start);
    return TS_CUDA_OK;
}

TS_API(cudaMemPoolCreate, ts_handle *handle) {
    TS_ENTER();
    return TS_GIVE(handle, add_pool(ts_new_handle())->handle);
}

TS_API(cudaMemPoolDestroy, ts_handle handle) {
    TS_ENTER();
    pool *found;
    TS_PASS(find_pool(handle, &found));
    if (handle == TS_DEFAULT_POOL)
        return TS_REJECT(BAD_VALUE, "the default pool cannot be destroyed");
    if (handle == current_pool)
        current_pool = TS_DEFAULT_POOL;
    ts_table_remove(&pools, found);
    return TS_CUDA_OK;
}

TS_API(cudaDeviceGetDefaultMemPool, ts_handle *handle, int device) {
    TS_ENTER();
    TS_PASS(ts_check_device(device));
    return TS_GIVE(handle, TS_DEFAULT_POOL);
}

TS_API(cudaDeviceGetMemPool, ts_handle *handle, int device) {
    TS_ENTER();
    TS_PASS(ts_check_device(device));
    return TS_GIVE(handle, current_pool);
}

TS_API(cudaDeviceSetMemPool, int device, ts_handle handle) {
    TS_ENTER();
    pool *found;
    TS_PASS(ts_check_device(device));
    TS_PASS(find_pool(handle, &found));
    current_pool = handle;
    return TS_CUDA_OK;
}

/* The first three are ints, and so the low half of their place. */
static ts_code find_attribute(ts_handle handle, int attribute, uint64_t **place, size_t *bytes) {
    pool *found;
    TS_PASS(find_pool(handle, &found));
    if (attribute < 1 || attribute >= POOL_ATTRIBUTES)
        return TS_REJECT(BAD_VALUE, "a pool has no attribute %d", attribute);
    *place = &found->attributes[attribute];
    *bytes = attribute <= 3 ? sizeof(int) : sizeof(uint64_t);
    return TS_CUDA_OK;
}

TS_API(cudaMemPoolGetAttribute, ts_handle handle, int attribute, void *value) {
    TS_ENTER();
    uint64_t *place;
    size_t bytes;
    TS_PASS(TS_NOT_NULL(value));
    TS_PASS(find_attribute(handle, attribute, &place, &bytes));
    memcpy(value, place, bytes);
    return TS_CUDA_OK;
}

TS_API(cudaMemPoolSetAttribute, ts_handle handle, int attribute, const void *value) {
    TS_ENTER();
    uint64_t *place;
    size_t bytes;
    TS_PASS(TS_NOT_NULL(value));
    TS_PASS(find_attribute(handle, attribute, &place, &bytes));
    if (attribute == USED_NOW || attribute == RESERVED_NOW)
        return TS_REJECT(BAD_VALUE, "a pool's use can only be read");
    memcpy(place, value, bytes);
    return TS_CUDA_OK;
}
