#include "warp/memory.h"

#include <stdlib.h>
#include <string.h>

int ts_memory_before(const ts_memory *memory, uint64_t address) {
    int low = 0, high = memory->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if ((uintptr_t)memory->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}

int ts_memory_find(const ts_memory *memory, uint64_t address) {
    int index = ts_memory_before(memory, address);
    return index >= 0 && ts_allocation_holds(&memory->items[index], address, 1) ? index : -1;
}

bool ts_memory_add(ts_memory *memory, ts_allocation allocation) {
    uint64_t first = (uintptr_t)allocation.start;
    int before = ts_memory_before(memory, first);
    if (ts_memory_find(memory, first) >= 0 ||
        ts_memory_before(memory, first + TS_MAX(allocation.bytes, 1) - 1) != before)
        return false;
    ts_allocation *items = realloc(memory->items, ((size_t)memory->count + 1) * sizeof *items);
    if (!items)
        return false;
    memory->items = items;
    memmove(&items[before + 2], &items[before + 1],
            (size_t)(memory->count++ - before - 1) * sizeof *items);
    items[before + 1] = allocation;
    return true;
}

void ts_memory_remove(ts_memory *memory, int index) {
    memmove(&memory->items[index], &memory->items[index + 1],
            (size_t)(--memory->count - index) * sizeof *memory->items);
}
