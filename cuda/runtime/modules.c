/* The kernels and variables that a program registers before main. It may register hundreds of fat
 * binaries and use one, so each is read at its first use. */
#include "runtime/runtime.h"

#include "binary/binary.h"
#include <stdlib.h>

typedef struct symbol {
    ts_handle host_address;
    struct binary *binary;
    struct symbol *next; /* of the same binary */
    const char *name;
    bool is_kernel;
    ts_cuda_kernel kernel;
    void **managed_pointer; /* through which the host reaches a managed variable */
} symbol;

typedef struct binary {
    const ts_wrapper *wrapper;
    symbol *symbols;
    size_t constant_bytes;
    ts_module *module; /* NULL until it is read */
} binary;

static ts_table symbols;

static _Noreturn void refuse_no_ptx(const char *needed_name) {
    int capability = ts_gpu_properties_of()->capability;
    ts_gpu_refuse("the program has no PTX for %s; compile every file with -arch=sm_%d, which keeps "
                  "it, or add -gencode arch=compute_%d,code=compute_%d",
                  needed_name, capability, capability, capability);
}

/* Where several files have one template's kernel, the first to register it serves for all. */
static symbol *add_symbol(binary *owner, const void *host_address, const char *name) {
    if (ts_table_find(&symbols, (ts_handle)host_address))
        return NULL;
    symbol *added = ts_table_add(&symbols, (ts_handle)host_address, sizeof *added);
    added->binary = owner;
    added->name = name;
    added->next = owner->symbols;
    return owner->symbols = added;
}

/* The program names a managed variable by the address that it is given here. */
static void bind_managed(binary *owner, const symbol *variable) {
    size_t bytes;
    void *start = ts_gpu_variable(owner->module, variable->name, &bytes);
    symbol *by_address = start ? add_symbol(owner, start, variable->name) : NULL;
    *variable->managed_pointer = start;
    if (by_address)
        by_address->managed_pointer = variable->managed_pointer;
}

static void bind_kernel(const binary *owner, symbol *entry, const ts_ptx_texts *ptx,
                        const ts_image *cubin, const ts_names *registers) {
    const ts_function *function = ts_gpu_kernel(owner->module, entry->name);
    if (!function)
        return;
    int count = ts_names_find(registers, entry->name);
    entry->kernel = (ts_cuda_kernel){
        .function = function,
        .thread_registers = count >= 0 ? count : function->estimated_registers,
        .has_exact_registers = count >= 0 && cubin->suits_gpu,
        .ptx_architecture = ptx->architecture,
        .cubin_architecture =
            cubin->suits_gpu ? cubin->architecture : ts_gpu_properties_of()->capability,
        .constant_bytes = owner->constant_bytes,
        .most_dynamic_shared_bytes =
            TS_MAX(TS_DEFAULT_SHARED_BYTES - (int)function->shared_bytes, 0),
        .carveout_percent = -1};
}

static void read_binary(binary *owner, const char *needed_name) {
    if (owner->module)
        return;
    const ts_gpu_properties *gpu = ts_gpu_properties_of();
    ts_arena arena = {0};
    ts_ptx_texts ptx;
    ts_image cubin = {0};
    ts_names registers = {0};
    tilesim_error *error = NULL;
    if (ts_wrapper_ptx(owner->wrapper, gpu->capability, &arena, &ptx, &error))
        ts_gpu_refuse("%s", tilesim_error_message(error));
    if (!ptx.text_count)
        refuse_no_ptx(needed_name);
    if (!ptx.suits_gpu)
        ts_gpu_warn("a real %s could not run the program's PTX, which is for compute_%d; compile "
                    "with -arch=sm_%d",
                    gpu->name, ptx.architecture, gpu->capability);
    if (ts_wrapper_cubin(owner->wrapper, gpu->capability, &arena, &cubin, &error) ||
        (cubin.data && ts_cubin_read(cubin.data, cubin.bytes, &arena, &registers, &error)))
        ts_gpu_warn("registers are estimated, since %s", tilesim_error_message(error));
    tilesim_error_destroy(error);
    owner->module = ts_gpu_load(ptx.texts, ptx.text_count);
    for (symbol *entry = owner->symbols; entry; entry = entry->next)
        if (entry->is_kernel)
            bind_kernel(owner, entry, &ptx, &cubin, &registers);
        else if (entry->managed_pointer)
            bind_managed(owner, entry);
    ts_arena_release(&arena);
}

ts_code ts_find_kernel(const void *host_function, ts_cuda_kernel **kernel) {
    symbol *entry = ts_table_find(&symbols, (ts_handle)host_function);
    if (!entry || !entry->is_kernel)
        return TS_REJECT(BAD_KERNEL, "the function is not __global__");
    read_binary(entry->binary, entry->name);
    if (!entry->kernel.function)
        refuse_no_ptx(entry->name);
    *kernel = &entry->kernel;
    return TS_CUDA_OK;
}

ts_code ts_find_variable(const void *host_variable, char **start, size_t *bytes) {
    const symbol *entry = ts_table_find(&symbols, (ts_handle)host_variable);
    if (!entry || entry->is_kernel)
        return TS_REJECT(BAD_SYMBOL, "the symbol is no __device__ or __constant__ variable; pass "
                                     "the variable itself, not its name or its address");
    read_binary(entry->binary, entry->name);
    *start = ts_gpu_variable(entry->binary->module, entry->name, bytes);
    return *start ? TS_CUDA_OK : TS_REJECT(BAD_SYMBOL, "the PTX has no %s", entry->name);
}

bool ts_is_managed(const ts_allocation *allocation) {
    const symbol *entry = ts_table_find(&symbols, (ts_handle)allocation->start);
    return allocation->kind == TS_MANAGED_MEMORY ||
           (allocation->kind == TS_MODULE_MEMORY && entry && entry->managed_pointer);
}

// NOLINTBEGIN(bugprone-reserved-identifier)

TS_EXPORT(binary *, __cudaRegisterFatBinary, const ts_wrapper *wrapper) {
    TS_LOCK();
    ts_gpu_properties_of(); /* tells `tilesim cuda` that the stand-in is in use */
    binary *added = ts_must_have(calloc(1, sizeof *added));
    added->wrapper = wrapper;
    return added;
}

TS_EXPORT(void, __cudaRegisterFatBinaryEnd, void) {
}

/* Another library may be loaded at the same addresses. The module stays, for graphs that use it. */
TS_EXPORT(void, __cudaUnregisterFatBinary, binary *owner) {
    TS_LOCK();
    for (symbol *entry = owner->symbols, *next; entry; entry = next) {
        next = entry->next;
        ts_table_remove(&symbols, entry);
    }
    free(owner);
}

TS_EXPORT(void, __cudaRegisterFunction, binary *owner, const void *host_function,
          const char *unused, const char *name) {
    TS_LOCK();
    (void)unused;
    symbol *added = add_symbol(owner, host_function, name);
    if (added)
        added->is_kernel = true;
}

TS_EXPORT(void, __cudaRegisterVar, binary *owner, const void *host_variable, const char *unused,
          const char *name, int is_extern, size_t bytes, int is_constant) {
    TS_LOCK();
    (void)unused, (void)is_extern;
    if (add_symbol(owner, host_variable, name) && is_constant)
        owner->constant_bytes += bytes;
}

TS_EXPORT(void, __cudaRegisterManagedVar, binary *owner, void **pointer, const char *unused,
          const char *name) {
    TS_LOCK();
    (void)unused;
    symbol *added = add_symbol(owner, (const void *)pointer, name);
    if (added)
        added->managed_pointer = pointer;
}

/* Called before the host first touches a managed variable. */
TS_EXPORT(char, __cudaInitModule, binary *owner) {
    TS_LOCK();
    if (owner)
        read_binary(owner, "its managed variables");
    return owner != NULL;
}

// NOLINTEND(bugprone-reserved-identifier)
