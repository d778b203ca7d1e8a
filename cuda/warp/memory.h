/* Global memory: the allocations that kernels may reach, in order of address. */
#ifndef TS_WARP_MEMORY_H
#define TS_WARP_MEMORY_H

#include "base/error.h"

typedef enum {
    TS_DEVICE_MEMORY,
    TS_PINNED_MEMORY,
    TS_MANAGED_MEMORY,
    TS_ADOPTED_MEMORY, /* the program's own, which it has registered */
    TS_MODULE_MEMORY   /* a variable of the device code, a launch's parameters, or the heap */
} ts_memory_kind;

typedef struct {
    char *start;
    size_t bytes;
    ts_memory_kind kind;
    const char
        *stale_from; /* the kernel that should have written it and ran only in part, or NULL */
} ts_allocation;

/* Start from {0}. */
typedef struct {
    ts_allocation *items;
    int count;
} ts_memory;

/* False if it overlaps another, or memory has run out. */
bool ts_memory_add(ts_memory *memory, ts_allocation allocation);
void ts_memory_remove(ts_memory *memory, int index);
/* The index of the last that starts at or before the address, or -1. */
int ts_memory_before(const ts_memory *memory, uint64_t address);
/* The index of the one that holds the address, or -1. */
int ts_memory_find(const ts_memory *memory, uint64_t address);

static inline bool ts_allocation_holds(const ts_allocation *allocation, uint64_t first,
                                       uint64_t bytes) {
    uint64_t offset = first - (uintptr_t)allocation->start;
    return offset < allocation->bytes && bytes <= allocation->bytes - offset;
}

/* A device address is the host's. */
static inline char *ts_host_pointer(uint64_t address) {
    return (char *)(uintptr_t)address;
}

#endif
