/* A kernel's attributes, and how many of its CTAs an SM holds. */
#include "runtime/runtime.h"

enum { SUB_CORES = 4, REGISTER_GRANULE = 8, SHARED_GRANULE_BYTES = 128 };
enum { MOST_DYNAMIC_SHARED = 8, CARVEOUT, CLUSTER_X = 11, CLUSTER_Z = 13, LAST_ATTRIBUTE = 15 };

typedef struct {
    size_t shared_bytes, constant_bytes, local_bytes;
    int most_threads, thread_registers, ptx_architecture, cubin_architecture, caches_globals;
    int most_dynamic_shared_bytes, carveout_percent, unused[22];
} kernel_attributes;

static int64_t round_up(int64_t value, int64_t granule) {
    return (value + granule - 1) / granule * granule;
}

/* What is left of one sub-core's registers is of no use to a warp in another. */
static int warps_by_registers(int thread_registers) {
    int warp_registers = (int)round_up(TS_MAX(thread_registers, 1), REGISTER_GRANULE) * TS_LANES;
    return ts_gpu_properties_of()->sm_registers / SUB_CORES / warp_registers * SUB_CORES;
}

int ts_thread_registers(const ts_cuda_kernel *kernel, int threads) {
    int fitting = ts_gpu_properties_of()->sm_registers /
                  (int)round_up(threads, SUB_CORES * TS_LANES) / REGISTER_GRANULE *
                  REGISTER_GRANULE;
    return kernel->has_exact_registers ? kernel->thread_registers
                                       : TS_MIN(kernel->thread_registers, fitting);
}

/* L1 gives shared memory one of a few sizes: the least that meets the preference and holds a CTA.
 */
static int64_t carveout_bytes(const ts_cuda_kernel *kernel, int64_t cta_bytes) {
    static const int sizes_kib[] = {0, 8, 16, 32, 64, 100, 132, 164, 196, 228};
    static const int percent_by_preference[] = {100, 100, 0, 50};
    int preference =
        kernel->cache_preference ? kernel->cache_preference : ts_device_cache_preference();
    int percent = kernel->carveout_percent >= 0 ? kernel->carveout_percent
                                                : percent_by_preference[preference];
    int64_t most_bytes = ts_gpu_properties_of()->sm_shared_bytes;
    for (int i = 0; i < TS_COUNT(sizes_kib); i++)
        if (sizes_kib[i] * 1024 >= TS_MAX(most_bytes * percent / 100, cta_bytes))
            return TS_MIN(sizes_kib[i] * 1024, most_bytes);
    return most_bytes;
}

int ts_resident_ctas(const ts_cuda_kernel *kernel, int threads, size_t dynamic_shared_bytes) {
    const ts_gpu_properties *gpu = ts_gpu_properties_of();
    if (threads > gpu->cta_threads ||
        dynamic_shared_bytes > (size_t)kernel->most_dynamic_shared_bytes)
        return 0;
    int warps = (threads + TS_LANES - 1) / TS_LANES;
    int sm_warps = warps_by_registers(ts_thread_registers(kernel, threads));
    int ctas = TS_MIN(TS_MIN(sm_warps, gpu->sm_threads / TS_LANES) / warps, gpu->sm_ctas);
    int64_t cta_bytes = round_up(kernel->function->shared_bytes + (int64_t)dynamic_shared_bytes +
                                     gpu->reserved_shared_bytes,
                                 SHARED_GRANULE_BYTES);
    return cta_bytes ? (int)TS_MIN(ctas, carveout_bytes(kernel, cta_bytes) / cta_bytes) : ctas;
}

void ts_refuse_clusters(const ts_cuda_kernel *kernel) {
    ts_gpu_refuse("%s is launched in clusters, which are not supported; use clusters of one CTA, "
                  "or write the kernel as a graph",
                  kernel->function->name);
}

TS_API(cudaFuncGetAttributes, kernel_attributes *attributes, const void *function) {
    TS_ENTER();
    ts_cuda_kernel *kernel;
    TS_PASS(ts_find_kernel(function, &kernel));
    int threads = kernel->function->most_threads;
    if (!threads)
        threads = warps_by_registers(kernel->thread_registers) * TS_LANES;
    return TS_GIVE(
        attributes,
        (kernel_attributes){.shared_bytes = kernel->function->shared_bytes,
                            .constant_bytes = kernel->constant_bytes,
                            .local_bytes = kernel->function->local_bytes,
                            .most_threads = TS_MIN(threads, ts_gpu_properties_of()->cta_threads),
                            .thread_registers = kernel->thread_registers,
                            .ptx_architecture = kernel->ptx_architecture,
                            .cubin_architecture = kernel->cubin_architecture,
                            .most_dynamic_shared_bytes = kernel->most_dynamic_shared_bytes,
                            .carveout_percent = kernel->carveout_percent});
}

TS_API_PAIR(cudaFuncSetAttribute, cudaKernelSetAttributeForDevice, const void *function,
            int attribute, int value) {
    TS_ENTER();
    const ts_gpu_properties *gpu = ts_gpu_properties_of();
    ts_cuda_kernel *kernel;
    TS_PASS(ts_find_kernel(function, &kernel));
    int room_bytes =
        (int)(gpu->sm_shared_bytes - gpu->reserved_shared_bytes - kernel->function->shared_bytes);
    if (attribute == MOST_DYNAMIC_SHARED) {
        if (value < 0 || value > room_bytes)
            return TS_REJECT(BAD_VALUE,
                             "%s asks for %d bytes of dynamic shared memory, and %s has room for "
                             "%d; use smaller tiles",
                             kernel->function->name, value, gpu->name, room_bytes);
        kernel->most_dynamic_shared_bytes = value;
    } else if (attribute == CARVEOUT) {
        if (value < -1 || value > 100)
            return TS_REJECT(BAD_VALUE, "a carve-out of %d is no percentage", value);
        kernel->carveout_percent = value;
    } else if (attribute >= CLUSTER_X && attribute <= CLUSTER_Z && value > 1) {
        ts_refuse_clusters(kernel);
    } else if (attribute < MOST_DYNAMIC_SHARED || attribute > LAST_ATTRIBUTE) {
        return TS_REJECT(BAD_VALUE, "a kernel has no attribute %d", attribute);
    }
    return TS_CUDA_OK;
}

TS_API(cudaFuncSetCacheConfig, const void *function, int preference) {
    TS_ENTER();
    ts_cuda_kernel *kernel;
    TS_PASS(ts_find_kernel(function, &kernel));
    TS_PASS(ts_check_cache_preference(preference));
    kernel->cache_preference = preference;
    return TS_CUDA_OK;
}

TS_API(cudaFuncGetName, const char **name, const void *function) {
    TS_ENTER();
    ts_cuda_kernel *kernel;
    TS_PASS(ts_find_kernel(function, &kernel));
    return TS_GIVE(name, kernel->function->name);
}

TS_API(cudaFuncGetParamInfo, const void *function, size_t index, size_t *offset, size_t *bytes) {
    TS_ENTER();
    ts_cuda_kernel *kernel;
    TS_PASS(ts_find_kernel(function, &kernel));
    if (index >= (size_t)kernel->function->param_count)
        return TS_REJECT(BAD_VALUE, "%s has no parameter %zu", kernel->function->name, index);
    if (bytes)
        *bytes = kernel->function->params[index].bytes;
    return TS_GIVE(offset, kernel->function->params[index].offset);
}

/* The host function's address serves as the kernel's handle. */
TS_API_PAIR(cudaGetKernel, cudaGetFuncBySymbol, const void **handle, const void *function) {
    TS_LOCK();
    return TS_GIVE(handle, function);
}
TS_ALIAS(__cudaGetKernel, cudaGetKernel); // NOLINT(bugprone-reserved-identifier)

TS_API_PAIR(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
            cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int *ctas, const void *function,
            int threads, size_t dynamic_shared_bytes) {
    TS_ENTER();
    ts_cuda_kernel *kernel;
    TS_PASS(ts_find_kernel(function, &kernel));
    if (threads < 1)
        return TS_REJECT(BAD_VALUE, "a block cannot have %d threads", threads);
    return TS_GIVE(ctas, ts_resident_ctas(kernel, threads, dynamic_shared_bytes));
}

TS_API(cudaOccupancyAvailableDynamicSMemPerBlock, size_t *bytes, const void *function, int ctas,
       int threads) {
    TS_ENTER();
    ts_cuda_kernel *kernel;
    TS_PASS(ts_find_kernel(function, &kernel));
    if (threads < 1 || ctas < 1 || ts_resident_ctas(kernel, threads, 0) < ctas)
        return TS_REJECT(BAD_VALUE, "an SM cannot hold %d blocks of %d threads of %s", ctas,
                         threads, kernel->function->name);
    int64_t sm_bytes = carveout_bytes(kernel, 0),
            reserved_bytes = ts_gpu_properties_of()->reserved_shared_bytes;
    if (ctas == 1) /* which gets a larger carve-out if it needs one */
        sm_bytes = ts_gpu_properties_of()->sm_shared_bytes;
    int64_t free_bytes = sm_bytes / ctas / SHARED_GRANULE_BYTES * SHARED_GRANULE_BYTES -
                         reserved_bytes - kernel->function->shared_bytes;
    return TS_GIVE(bytes, TS_MIN(TS_MAX(free_bytes, 0), kernel->most_dynamic_shared_bytes));
}
