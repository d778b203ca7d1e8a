/* Launches: checked as a GPU would check them, and then run. */
#include "runtime/runtime.h"

#include <stdlib.h>

enum { COOPERATIVE = 2, CLUSTER_SIZE = 4, CARVEOUT = 14 };

typedef struct {
    uint32_t x, y, z;
} dimensions;

typedef struct {
    int id;
    _Alignas(8) union {
        int number;
        dimensions size;
        char room[64];
    } value;
} launch_attribute;

typedef struct {
    dimensions grid, block;
    size_t dynamic_shared_bytes;
    ts_handle stream;
    const launch_attribute *attributes;
    unsigned attribute_count;
} configuration;

typedef struct {
    ts_gpu_launch launch;
    char params[];
} launch_work;

/* As on a GPU, the launch itself succeeds and the calls after it report the fault. */
static ts_code run_launch(const void *arguments) {
    static const ts_code faults[] = {[TS_LAUNCH_ILLEGAL_ADDRESS] = TS_CUDA_ILLEGAL_ADDRESS,
                                     [TS_LAUNCH_MISALIGNED_ADDRESS] = TS_CUDA_MISALIGNED,
                                     [TS_LAUNCH_ASSERTED] = TS_CUDA_ASSERTED,
                                     [TS_LAUNCH_TRAPPED] = TS_CUDA_TRAPPED};
    const launch_work *work = arguments;
    ts_gpu_launch launch = work->launch;
    launch.param_block = work->params;
    ts_launch_end end = ts_gpu_run(&launch);
    if (end != TS_LAUNCH_DONE)
        ts_call_set_fault(faults[end]);
    return TS_CUDA_OK;
}

static bool is_within(dimensions size, uint32_t most_x, uint32_t most_y, uint32_t most_z) {
    return size.x && size.y && size.z && size.x <= most_x && size.y <= most_y && size.z <= most_z;
}

static ts_code check_shape(const char *name, dimensions grid, dimensions block) {
    uint32_t most = (uint32_t)ts_gpu_properties_of()->cta_threads;
    if (!is_within(grid, INT32_MAX, TS_MOST_GRID_YZ, TS_MOST_GRID_YZ))
        return TS_REJECT(BAD_CONFIGURATION,
                         "%s has a grid of %u x %u x %u; use at least 1 each way, and at most %d x "
                         "%d x %d",
                         name, grid.x, grid.y, grid.z, INT32_MAX, TS_MOST_GRID_YZ, TS_MOST_GRID_YZ);
    if (!is_within(block, most, most, TS_MOST_BLOCK_Z) ||
        (uint64_t)block.x * block.y * block.z > most)
        return TS_REJECT(BAD_CONFIGURATION,
                         "%s has a block of %u x %u x %u; use from 1 to %u threads, and at most %d "
                         "along z",
                         name, block.x, block.y, block.z, most, TS_MOST_BLOCK_Z);
    return TS_CUDA_OK;
}

static ts_code check_resources(const ts_cuda_kernel *kernel, int threads, size_t shared_bytes) {
    const ts_function *function = kernel->function;
    const ts_gpu_properties *gpu = ts_gpu_properties_of();
    if (function->most_threads && threads > function->most_threads)
        return TS_REJECT(BAD_VALUE,
                         "%s has a block of %d threads, and launch bounds of %d; change either",
                         function->name, threads, function->most_threads);
    if (shared_bytes > (size_t)kernel->most_dynamic_shared_bytes)
        return TS_REJECT(BAD_VALUE,
                         "%s has %zu bytes of dynamic shared memory, and may have %d; raise its "
                         "cudaFuncAttributeMaxDynamicSharedMemorySize",
                         function->name, shared_bytes, kernel->most_dynamic_shared_bytes);
    if (!ts_resident_ctas(kernel, threads, shared_bytes))
        return TS_REJECT(NO_RESOURCES,
                         "a block of %s, with %d threads of %d registers and %zu bytes of shared "
                         "memory, does not fit an SM; use a smaller block, or __launch_bounds__",
                         function->name, threads, kernel->thread_registers,
                         function->shared_bytes + shared_bytes);
    if (ts_thread_registers(kernel, threads) < kernel->thread_registers)
        ts_gpu_warn("%s may need too many registers for a block of %d threads; compile with "
                    "-arch=sm_%d to find out",
                    function->name, threads, gpu->capability);
    return TS_CUDA_OK;
}

static ts_code launch(const void *host_function, const configuration *wanted,
                      void *const *arguments, bool is_cooperative) {
    ts_cuda_kernel *registered;
    TS_PASS(ts_find_kernel(host_function, &registered));
    ts_cuda_kernel kernel = *registered;
    const ts_function *function = kernel.function;
    for (unsigned i = 0; wanted->attributes && i < wanted->attribute_count; i++) {
        const launch_attribute *attribute = &wanted->attributes[i];
        const dimensions *size = &attribute->value.size;
        if (attribute->id == COOPERATIVE)
            is_cooperative = attribute->value.number;
        else if (attribute->id == CARVEOUT)
            kernel.carveout_percent = attribute->value.number;
        else if (attribute->id == CLUSTER_SIZE && (size->x > 1 || size->y > 1 || size->z > 1))
            ts_refuse_clusters(&kernel);
    }
    dimensions grid = wanted->grid, block = wanted->block;
    TS_PASS(check_shape(function->name, grid, block));
    int threads = (int)(block.x * block.y * block.z);
    TS_PASS(check_resources(&kernel, threads, wanted->dynamic_shared_bytes));
    int ctas_per_sm = ts_resident_ctas(&kernel, threads, wanted->dynamic_shared_bytes);
    int64_t ctas = (int64_t)grid.x * grid.y * grid.z;
    int resident = ctas_per_sm * ts_gpu_properties_of()->sms;
    if (is_cooperative && ctas > resident)
        return TS_REJECT(NOT_RESIDENT,
                         "%s has %lld blocks, and only %d fit the GPU at once; use a smaller grid",
                         function->name, (long long)ctas, resident);
    for (int i = 0; i < function->param_count; i++)
        TS_PASS(TS_NOT_NULL(arguments && arguments[i]));

    size_t work_bytes = sizeof(launch_work) + function->param_bytes;
    launch_work *work = ts_must_have(calloc(1, work_bytes));
    work->launch = (ts_gpu_launch){.kernel = function,
                                   .grid = {grid.x, grid.y, grid.z},
                                   .block = {block.x, block.y, block.z},
                                   .dynamic_shared_bytes = (uint32_t)wanted->dynamic_shared_bytes,
                                   .thread_registers = ts_thread_registers(&kernel, threads),
                                   .ctas_per_sm = ctas_per_sm};
    for (int i = 0; i < function->param_count; i++)
        memcpy(work->params + function->params[i].offset, arguments[i], function->params[i].bytes);
    ts_code code = ts_submit(wanted->stream, run_launch, work, work_bytes);
    free(work);
    return code;
}

TS_PTSZ_API(cudaLaunchKernel, const void *function, dimensions grid, dimensions block,
            void **arguments, size_t shared_bytes, ts_handle stream) {
    TS_ENTER();
    return launch(function, &(configuration){grid, block, shared_bytes, stream, NULL, 0}, arguments,
                  false);
}

TS_PTSZ_API(cudaLaunchCooperativeKernel, const void *function, dimensions grid, dimensions block,
            void **arguments, size_t shared_bytes, ts_handle stream) {
    TS_ENTER();
    return launch(function, &(configuration){grid, block, shared_bytes, stream, NULL, 0}, arguments,
                  true);
}

TS_PTSZ_API(cudaLaunchKernelExC, const configuration *wanted, const void *function,
            void **arguments) {
    TS_ENTER();
    TS_PASS(TS_NOT_NULL(wanted));
    return launch(function, wanted, arguments, false);
}

/* <<<>>> pushes its configuration before its arguments are evaluated, and they may launch too. A
 * ring loses nothing when an exception leaves some behind. */
static _Thread_local configuration pushed[32];
static _Thread_local size_t pushed_count;

// NOLINTBEGIN(bugprone-reserved-identifier)

TS_ALIAS(__cudaLaunchKernel, cudaLaunchKernel);
TS_ALIAS(__cudaLaunchKernel_ptsz, cudaLaunchKernel);

TS_API(__cudaPushCallConfiguration, dimensions grid, dimensions block, size_t shared_bytes,
       ts_handle stream) {
    pushed[pushed_count++ % TS_COUNT(pushed)] =
        (configuration){grid, block, shared_bytes, stream, NULL, 0};
    return TS_CUDA_OK;
}

TS_API(__cudaPopCallConfiguration, dimensions *grid, dimensions *block, size_t *shared_bytes,
       ts_handle *stream) {
    TS_LOCK();
    if (!pushed_count)
        return TS_REJECT(NO_CONFIGURATION, "a kernel was called like a function; use <<<>>>");
    const configuration *top = &pushed[--pushed_count % TS_COUNT(pushed)];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->dynamic_shared_bytes;
    *stream = top->stream;
    return TS_CUDA_OK;
}

// NOLINTEND(bugprone-reserved-identifier)
