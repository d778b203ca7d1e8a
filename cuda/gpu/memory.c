/* The GPU's allocations and modules, and where stale data goes between launches. */
#include "gpu/state.h"

#include <stdlib.h>

enum { ALIGNMENT = 512, HEAP_BYTES = 1 << 30 };

static ts_memory memory;
static size_t used_bytes;
static bool host_has_stale_data;

ts_memory *ts_gpu_memory(void) {
    return &memory;
}

/* calloc gives pages that cost nothing until they are touched. The word before an allocation says
 * where its room starts, and a margin after it keeps an overrun out of the next. */
void *ts_gpu_allocate(size_t bytes, ts_memory_kind kind) {
    bool is_on_device = kind == TS_DEVICE_MEMORY;
    if (bytes >
        (is_on_device ? (size_t)ts_gpu_properties_of()->dram_bytes - used_bytes : SIZE_MAX / 2))
        return NULL;
    char *room = calloc(bytes + 4 * ALIGNMENT, 1);
    if (!room)
        ts_gpu_refuse(
            "the program allocates %zu bytes, which this machine lacks; use a smaller problem",
            bytes);
    char *start = room + 2 * ALIGNMENT - (uintptr_t)room % ALIGNMENT;
    ((char **)start)[-1] = room;
    ts_gpu_need(ts_memory_add(&memory, (ts_allocation){start, bytes, kind, NULL}));
    used_bytes += is_on_device ? bytes : 0;
    return start;
}

bool ts_gpu_adopt(void *start, size_t bytes) {
    return ts_memory_add(&memory, (ts_allocation){start, bytes, TS_ADOPTED_MEMORY, NULL});
}

bool ts_gpu_release(void *start) {
    int index = ts_memory_before(&memory, (uintptr_t)start);
    if (index < 0 || memory.items[index].start != start)
        return false;
    used_bytes -= memory.items[index].kind == TS_DEVICE_MEMORY ? memory.items[index].bytes : 0;
    if (memory.items[index].kind != TS_ADOPTED_MEMORY)
        free(((char **)start)[-1]);
    ts_memory_remove(&memory, index);
    return true;
}

static ts_allocation *allocation_at(const void *address) {
    int index = ts_memory_find(&memory, (uintptr_t)address);
    return index < 0 ? NULL : &memory.items[index];
}

const ts_allocation *ts_gpu_find(const void *address) {
    return allocation_at(address);
}

size_t ts_gpu_used_bytes(void) {
    return used_bytes;
}

ts_device_heap *ts_gpu_heap(void) {
    static ts_device_heap heap;
    if (!heap.start)
        heap.start = ts_gpu_allocate(heap.bytes = HEAP_BYTES, TS_MODULE_MEMORY);
    return &heap;
}

static bool is_the_hosts(const ts_allocation *allocation) {
    return !allocation ||
           (allocation->kind != TS_DEVICE_MEMORY && allocation->kind != TS_MODULE_MEMORY);
}

static void warn_host(const char *kernel) {
    host_has_stale_data = true;
    ts_gpu_warn("Stale data reaches the host: %s did not run in full, so the program's own results "
                "and checks mean nothing. --exact runs all of it.",
                kernel);
}

bool ts_host_has_stale_data(void) {
    return host_has_stale_data;
}

void ts_gpu_note_copy(const void *to, const void *from, size_t bytes) {
    ts_allocation *target = allocation_at(to);
    const ts_allocation *source = allocation_at(from);
    const char *stale_from = source ? source->stale_from : NULL;
    if (stale_from && is_the_hosts(target))
        warn_host(stale_from);
    else if (target && (stale_from || bytes >= target->bytes))
        target->stale_from = stale_from;
}

void ts_gpu_note_wait(void) {
    for (int i = 0; i < memory.count; i++)
        if (memory.items[i].stale_from && is_the_hosts(&memory.items[i]))
            warn_host(memory.items[i].stale_from);
}

ts_module *ts_gpu_load(const char *const *texts, int count) {
    ts_module *module;
    tilesim_error *error = NULL;
    if (ts_module_read(texts, count, &module, &error) != TILESIM_OK)
        ts_gpu_refuse("%s", tilesim_error_message(error));
    for (const ts_variable *each = module->variables;
         each < TS_END(module->variables, module->variable_count); each++)
        if (each->data)
            ts_gpu_need(ts_memory_add(
                &memory, (ts_allocation){each->data, each->bytes, TS_MODULE_MEMORY, NULL}));
    if (ts_names_find(&module->function_names, "malloc") >= 0)
        ts_gpu_heap();
    return module;
}

void *ts_gpu_variable(ts_module *module, const char *name, size_t *bytes) {
    int index = ts_names_find(&module->variable_names, name);
    *bytes = index < 0 ? 0 : module->variables[index].bytes;
    return index < 0 ? NULL : module->variables[index].data;
}

const ts_function *ts_gpu_kernel(ts_module *module, const char *name) {
    int index = ts_names_find(&module->function_names, name);
    return index >= 0 && module->functions[index]->is_kernel && module->functions[index]->is_defined
               ? module->functions[index]
               : NULL;
}
