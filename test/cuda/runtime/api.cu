// The runtime API as a program sees it on an H100, through NVIDIA's headers. It prints what fails.
// With an argument, it makes the one call of that name that must fault or be refused.
#include <cstdio>
#include <cstring>
#include <cuda_occupancy.h>
#include <cuda_runtime.h>
#include <string>
#include <thread>
#include <vector>

// Their header is a package of its own.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

static int failures;

static void check(bool holds, const char *text, int line) {
    if (!holds) {
        printf("api.cu:%d: not so: %s\n", line, text);
        failures++;
    }
}

// A call's error must also be the last error, until that is read.
static void check_code(cudaError_t got, cudaError_t wanted, const char *text, int line) {
    cudaError_t last = cudaGetLastError();
    if (got != wanted || last != wanted) {
        printf("api.cu:%d: %s gave %s and left %s, not %s\n", line, text, cudaGetErrorName(got),
               cudaGetErrorName(last), cudaGetErrorName(wanted));
        failures++;
    }
}

#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__, __LINE__)
#define GIVES(wanted, ...) check_code((__VA_ARGS__), wanted, #__VA_ARGS__, __LINE__)
#define OK(...) GIVES(cudaSuccess, __VA_ARGS__)
#define LAUNCH_GIVES(wanted, ...) GIVES(wanted, (__VA_ARGS__, cudaPeekAtLastError()))

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int factor;
__managed__ int total = 5;

struct mixed {
    char small;
    double large;
};

extern "C" __global__ void add(int *sum, int amount) {
    *sum += amount;
}

extern "C" __global__ void take_mixed(char first, mixed second, short third, int *sum) {
    *sum = first + second.small + (int)second.large + third;
}

extern "C" __global__ void use_variables() {
    total += table[1] * factor;
}

extern "C" __global__ void __launch_bounds__(128) bounded() {
}

extern "C" __global__ void use_shared(int *values) {
    __shared__ int staged[1024];
    staged[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staged[threadIdx.x ^ 1];
}

// Every load comes before any store, so all the values are in registers at once.
extern "C" __global__ void use_registers(volatile int *values) {
    int held[100];
#pragma unroll
    for (int i = 0; i < 100; i++)
        held[i] = values[i];
#pragma unroll
    for (int i = 0; i < 100; i++)
        values[i] = held[99 - i];
}

static int *device_zeros(size_t count) {
    int *values = nullptr;
    OK(cudaMalloc(&values, count * sizeof(int)));
    OK(cudaMemset(values, 0, count * sizeof(int)));
    return values;
}

static int value_at(const int *on_device) {
    int value = -1;
    OK(cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static int attribute(cudaDeviceAttr which) {
    int value = -1;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

// Bytes after a structure show whether the runtime takes it for larger than it is.
template <class T> struct guarded {
    T value;
    unsigned char after[128];
    guarded() {
        memset((void *)this, 0xA5, sizeof *this);
    }
    bool is_filled_exactly() const {
        return ((const unsigned char *)&value)[sizeof value - 1] != 0xA5 && after[0] == 0xA5;
    }
};

static void test_properties() {
    guarded<cudaDeviceProp> memory;
    const cudaDeviceProp &gpu = memory.value;
    OK(cudaGetDeviceProperties(&memory.value, 0));
    CHECK(memory.is_filled_exactly());
    CHECK(strstr(gpu.name, "H100") && gpu.totalGlobalMem == 80ull << 30);
#define PROPERTY(field, name, wanted)                                                              \
    CHECK(gpu.field == (wanted) && attribute(cudaDevAttr##name) == (wanted))
    PROPERTY(sharedMemPerBlock, MaxSharedMemoryPerBlock, 48 << 10);
    PROPERTY(regsPerBlock, MaxRegistersPerBlock, 65536);
    PROPERTY(warpSize, WarpSize, 32);
    PROPERTY(maxThreadsPerBlock, MaxThreadsPerBlock, 1024);
    PROPERTY(maxThreadsDim[2], MaxBlockDimZ, 64);
    PROPERTY(maxGridSize[0], MaxGridDimX, 2147483647);
    PROPERTY(maxGridSize[2], MaxGridDimZ, 65535);
    PROPERTY(totalConstMem, TotalConstantMemory, 65536);
    PROPERTY(major, ComputeCapabilityMajor, 9);
    PROPERTY(minor, ComputeCapabilityMinor, 0);
    PROPERTY(multiProcessorCount, MultiProcessorCount, 132);
    PROPERTY(canMapHostMemory, CanMapHostMemory, 1);
    PROPERTY(surfaceAlignment, SurfaceAlignment, 512);
    PROPERTY(concurrentKernels, ConcurrentKernels, 1);
    PROPERTY(asyncEngineCount, AsyncEngineCount, 3);
    PROPERTY(unifiedAddressing, UnifiedAddressing, 1);
    PROPERTY(memoryBusWidth, GlobalMemoryBusWidth, 5120);
    PROPERTY(l2CacheSize, L2CacheSize, 50 << 20);
    PROPERTY(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, 2048);
    PROPERTY(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor, 228 << 10);
    PROPERTY(regsPerMultiprocessor, MaxRegistersPerMultiprocessor, 65536);
    PROPERTY(managedMemory, ManagedMemory, 1);
    PROPERTY(pageableMemoryAccess, PageableMemoryAccess, 0);
    PROPERTY(concurrentManagedAccess, ConcurrentManagedAccess, 1);
    PROPERTY(cooperativeLaunch, CooperativeLaunch, 1);
    PROPERTY(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin, 227 << 10);
    PROPERTY(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor, 32);
    PROPERTY(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock, 1024);
    PROPERTY(hostRegisterSupported, HostRegisterSupported, 1);
    PROPERTY(memoryPoolsSupported, MemoryPoolsSupported, 1);
    PROPERTY(clusterLaunch, ClusterLaunch, 0);
#if CUDART_VERSION < 13000
    PROPERTY(clockRate, ClockRate, 1980000);
    PROPERTY(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio, 2);
    CHECK(gpu.memoryClockRate == attribute(cudaDevAttrMemoryClockRate));
#endif
    CHECK(attribute(cudaDevAttrClockRate) == 1980000);
    double dram_bytes_per_s = 2e3 * attribute(cudaDevAttrMemoryClockRate) * gpu.memoryBusWidth / 8;
    CHECK(dram_bytes_per_s > 3.349e12 && dram_bytes_per_s < 3.351e12);
}

static void test_device() {
    int number = -1;
    size_t bytes = 0;
    OK(cudaGetDeviceCount(&number));
    CHECK(number == 1);
    OK(cudaRuntimeGetVersion(&number));
    CHECK(number / 1000 == CUDART_VERSION / 1000);
    OK(cudaSetDevice(0));
    GIVES(cudaErrorInvalidDevice, cudaSetDevice(1));
    GIVES(cudaErrorInvalidValue, cudaGetDevice(nullptr));
    GIVES(cudaErrorInvalidValue, cudaDeviceGetAttribute(&number, (cudaDeviceAttr)0, 0));
    OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 24));
    OK(cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize));
    CHECK(bytes == 1 << 24);
    OK(cudaProfilerStart());
    OK(cudaProfilerStop());
}

static void test_errors() {
#define NAMED(code) CHECK(!strcmp(cudaGetErrorName(code), #code) && *cudaGetErrorString(code))
    NAMED(cudaSuccess);
    NAMED(cudaErrorInvalidValue);
    NAMED(cudaErrorIllegalAddress);
    NAMED(cudaErrorMisalignedAddress);
    NAMED(cudaErrorAssert);
    NAMED(cudaErrorLaunchFailure);
    CHECK(cudaGetErrorString((cudaError_t)998) != nullptr);
    cudaSetDevice(1);
    std::thread([] { CHECK(cudaPeekAtLastError() == cudaSuccess); }).join();
    CHECK(cudaSetDevice(0) == cudaSuccess && cudaPeekAtLastError() == cudaErrorInvalidDevice);
    CHECK(cudaGetLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaSuccess);
}

static cudaMemoryType type_of(const void *address) {
    guarded<cudaPointerAttributes> memory;
    OK(cudaPointerGetAttributes(&memory.value, address));
    CHECK(memory.is_filled_exactly());
    return memory.value.type;
}

static void test_allocation() {
    size_t before_bytes, after_bytes, total_bytes;
    int *device, *pinned, *managed, *mapped, own[64] = {};
    OK(cudaMemGetInfo(&before_bytes, &total_bytes));
    OK(cudaMalloc(&device, 1 << 20));
    OK(cudaMemGetInfo(&after_bytes, &total_bytes));
    CHECK((size_t)device % 256 == 0 && before_bytes - after_bytes >= 1 << 20);
    OK(cudaMallocHost(&pinned, 64));
    OK(cudaMallocManaged(&managed, 64));
    CHECK(type_of(device + 9) == cudaMemoryTypeDevice && type_of(pinned) == cudaMemoryTypeHost);
    CHECK(type_of(managed) == cudaMemoryTypeManaged && type_of(own) == cudaMemoryTypeUnregistered);

    OK(cudaHostRegister(own, sizeof own, 0));
    GIVES(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(own + 1, 4, 0));
    OK(cudaHostGetDevicePointer(&mapped, own + 1, 0));
    add<<<1, 1>>>(mapped, 7);
    OK(cudaDeviceSynchronize());
    CHECK(own[1] == 7);
    OK(cudaHostUnregister(own));
    GIVES(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(own));

#if CUDART_VERSION < 13000
    int place = 0;
    OK(cudaMemPrefetchAsync(managed, 64, place));
#else
    cudaMemLocation place = {cudaMemLocationTypeDevice, 0};
    OK(cudaMemPrefetchAsync(managed, 64, place, 0));
#endif
    OK(cudaMemAdvise(managed, 64, cudaMemAdviseSetReadMostly, place));
    GIVES(cudaErrorInvalidValue, cudaMemAdvise(device, 64, cudaMemAdviseSetReadMostly, place));

    GIVES(cudaErrorInvalidValue, cudaFree(device + 1));
    GIVES(cudaErrorInvalidValue, cudaFree(pinned));
    GIVES(cudaErrorInvalidValue, cudaFreeHost(device));
    OK(cudaFree(device));
    GIVES(cudaErrorInvalidValue, cudaFree(device));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(managed));
    OK(cudaFree(nullptr));
    OK(cudaMalloc(&device, 0));
    GIVES(cudaErrorMemoryAllocation, cudaMalloc(&device, total_bytes + 1));
    GIVES(cudaErrorMemoryAllocation, cudaMalloc(&device, (size_t)-1));
}

static void test_pools() {
    cudaMemPool_t pool;
    unsigned long long bytes = ~0ull;
    int *values;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes));
    OK(cudaMallocAsync(&values, 4096, 0));
    OK(cudaFreeAsync(values, 0));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &bytes));
    CHECK(bytes == 4096);
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &bytes));
    CHECK(bytes == 0);
}

static void test_copies() {
    int from[4] = {1, 2, 3, 4}, back[8] = {}, *a = device_zeros(4), *b = device_zeros(4);
    OK(cudaMemcpy(a, from, 16, cudaMemcpyHostToDevice));
    OK(cudaMemcpyPeer(b, 0, a, 0, 16));
    OK(cudaMemsetAsync(b + 3, 0xFF, 4));
    OK(cudaMemcpyAsync(back, b, 16, cudaMemcpyDefault));
    OK(cudaStreamSynchronize(0));
    CHECK(back[0] == 1 && back[2] == 3 && back[3] == -1);
    OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidValue, cudaMemcpy(back, a, 17, cudaMemcpyDeviceToHost));
    GIVES(cudaErrorInvalidValue, cudaMemcpy(a + 1, from, 16, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidValue, cudaMemcpy(back, from, 16, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidValue, cudaMemcpy(a, nullptr, 16, cudaMemcpyHostToDevice));
    GIVES(cudaErrorInvalidValue, cudaMemset(a, 0, (size_t)-1));
    GIVES(cudaErrorInvalidMemcpyDirection, cudaMemcpy(a, b, 4, (cudaMemcpyKind)7));
    GIVES(cudaErrorInvalidDevice, cudaMemcpyPeer(b, 1, a, 0, 16));
}

static void test_boxes() {
    char from[3][4][5], back[3][4][5], *rows;
    size_t pitch_bytes;
    for (int i = 0; i < 60; i++)
        ((char *)from)[i] = (char)i;
    OK(cudaMallocPitch(&rows, &pitch_bytes, 5, 4));
    CHECK(pitch_bytes == 512);
    OK(cudaMemcpy2D(rows, pitch_bytes, from, 5, 5, 4, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(rows + 1, pitch_bytes, 99, 2, 3));
    OK(cudaMemcpy2D(back, 5, rows, pitch_bytes, 5, 4, cudaMemcpyDeviceToHost));
    CHECK(back[0][2][0] == 10 && back[0][2][2] == 99 && back[0][2][3] == 13 && back[0][3][1] == 16);
    GIVES(cudaErrorInvalidPitchValue, cudaMemcpy2D(back, 4, rows, 512, 5, 4, cudaMemcpyDefault));
    GIVES(cudaErrorInvalidValue, cudaMemset2D(rows, pitch_bytes, 0, 5, 5));
    GIVES(cudaErrorInvalidValue, cudaMemset2D(rows, pitch_bytes, 0, 5, (1ull << 55) + 1));

    cudaPitchedPtr box;
    OK(cudaMalloc3D(&box, make_cudaExtent(5, 4, 3)));
    OK(cudaMemset3D(box, 77, make_cudaExtent(5, 4, 3)));
    cudaMemcpy3DParms part = {};
    part.srcPtr = make_cudaPitchedPtr(from, 5, 5, 4);
    part.srcPos = make_cudaPos(1, 1, 1);
    part.dstPtr = box;
    part.dstPos = make_cudaPos(2, 0, 0);
    part.extent = make_cudaExtent(2, 3, 2);
    part.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&part));
    cudaMemcpy3DPeerParms within = {};
    within.srcPtr = within.dstPtr = box;
    within.dstPos = make_cudaPos(0, 0, 2);
    within.extent = make_cudaExtent(5, 4, 1);
    OK(cudaMemcpy3DPeer(&within));
    OK(cudaMemcpy2D(back, 5, box.ptr, box.pitch, 5, 12, cudaMemcpyDeviceToHost));
    CHECK(back[1][2][3] == from[2][3][2] && back[2][0][2] == from[1][1][1] && back[1][3][3] == 77);
    part.dstPos.z = 2;
    GIVES(cudaErrorInvalidValue, cudaMemcpy3D(&part));
}

static void test_variables() {
    int value = 3, *address;
    size_t bytes;
    CHECK(total == 5 && type_of(&total) == cudaMemoryTypeManaged);
    OK(cudaMemcpyToSymbol(factor, &value, sizeof value));
    use_variables<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    CHECK(total == 11);
    OK(cudaMemcpyFromSymbol(&value, total, sizeof value));
    CHECK(value == 11);
    OK(cudaMemcpyFromSymbol(&value, table, sizeof value, 12));
    OK(cudaGetSymbolSize(&bytes, table));
    OK(cudaGetSymbolAddress((void **)&address, table));
    CHECK(value == 4 && bytes == 16 && value_at(address + 2) == 3);
    GIVES(cudaErrorInvalidValue, cudaMemcpyToSymbol(table, &value, sizeof value, 13));
    GIVES(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(failures, &value, sizeof value));
}

static int launch_and_give(int *sum, int amount) {
    add<<<1, 1>>>(sum, amount);
    return amount;
}

static cudaError_t launch_with(cudaLaunchAttribute wanted, int ctas, int *sum) {
    cudaLaunchAttribute attributes[2] = {{}, wanted};
    cudaLaunchConfig_t configuration = {dim3(ctas), dim3(1), 0, 0, attributes, 2};
    return cudaLaunchKernelEx(&configuration, add, sum, 1);
}

static cudaLaunchAttribute cluster_of(unsigned ctas) {
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {ctas, 1, 1};
    return cluster;
}

static void test_launches() {
    int *sum = device_zeros(1024), amount = 10;
    void *arguments[] = {&sum, &amount};
    take_mixed<<<1, 1>>>(1, mixed{20, 300.0}, 4000, sum);
    CHECK(value_at(sum) == 4321);
    add<<<1, 1>>>(sum, launch_and_give(sum, 100));
    OK(cudaLaunchKernel(add, 1, 1, arguments));
    OK(cudaLaunchCooperativeKernel(add, 1, 1, arguments));
    OK(launch_with(cluster_of(1), 1, sum));
    CHECK(value_at(sum) == 4542);

    LAUNCH_GIVES(cudaErrorInvalidConfiguration, add<<<0, 1>>>(sum, 1));
    LAUNCH_GIVES(cudaErrorInvalidConfiguration, add<<<dim3(1, 65536), 1>>>(sum, 1));
    LAUNCH_GIVES(cudaErrorInvalidConfiguration, add<<<1, dim3(33, 32)>>>(sum, 1));
    LAUNCH_GIVES(cudaErrorInvalidConfiguration, add<<<1, dim3(1, 1, 65)>>>(sum, 1));
    LAUNCH_GIVES(cudaErrorInvalidValue, bounded<<<1, 129>>>());
    LAUNCH_GIVES(cudaErrorLaunchOutOfResources, use_registers<<<1, 1024>>>(sum));
    GIVES(cudaErrorInvalidDeviceFunction, cudaLaunchKernel((void *)value_at, 1, 1, arguments));
    cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    GIVES(cudaErrorCooperativeLaunchTooLarge, launch_with(cooperative, 132 * 32 + 1, sum));
    CHECK(value_at(sum) == 4542);

    const auto most_dynamic = cudaFuncAttributeMaxDynamicSharedMemorySize;
    LAUNCH_GIVES(cudaSuccess, use_shared<<<1, 32, 44 << 10>>>(sum));
    LAUNCH_GIVES(cudaErrorInvalidValue, use_shared<<<1, 32, (44 << 10) + 1>>>(sum));
    GIVES(cudaErrorInvalidValue, cudaFuncSetAttribute(use_shared, most_dynamic, (223 << 10) + 1));
    OK(cudaFuncSetAttribute(use_shared, most_dynamic, 223 << 10));
    LAUNCH_GIVES(cudaSuccess, use_shared<<<1, 32, 223 << 10>>>(sum));
}

static cudaFuncAttributes attributes_of(const void *kernel) {
    guarded<cudaFuncAttributes> memory;
    OK(cudaFuncGetAttributes(&memory.value, kernel));
    CHECK(memory.is_filled_exactly());
    return memory.value;
}

static void test_attributes() {
    cudaFuncAttributes hungry = attributes_of((void *)use_registers);
    CHECK(hungry.numRegs > 100 && hungry.numRegs <= 128 && hungry.maxThreadsPerBlock == 512);
    CHECK(hungry.ptxVersion == 90 && hungry.binaryVersion == 90);
    CHECK(hungry.maxDynamicSharedSizeBytes == 48 << 10 && hungry.preferredShmemCarveout == -1);
    CHECK(attributes_of((void *)bounded).maxThreadsPerBlock == 128);
    CHECK(attributes_of((void *)use_shared).sharedSizeBytes == 4096);
}

static void compare_occupancy(const void *kernel, int carveout_percent) {
    cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                            carveout_percent));
    cudaOccDeviceProp gpu = properties;
    cudaOccFuncAttributes attributes = attributes_of(kernel);
    cudaOccDeviceState state;
    state.carveoutConfig = carveout_percent;
    int differences = 0;
    for (int threads = 1; threads < 1100; threads += 31)
        for (size_t shared_bytes = 0; shared_bytes < 240000; shared_bytes += 1 + shared_bytes / 7) {
            cudaOccResult wanted;
            int ctas = -1;
            cudaOccMaxActiveBlocksPerMultiprocessor(&wanted, &gpu, &attributes, &state, threads,
                                                    shared_bytes);
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&ctas, kernel, threads, shared_bytes);
            differences += ctas != wanted.activeBlocksPerMultiprocessor;
        }
    CHECK(differences == 0);
}

static void test_occupancy() {
    for (const void *kernel : {(void *)add, (void *)use_shared, (void *)use_registers})
        for (int carveout_percent : {0, 10, 50, 100, -1})
            compare_occupancy(kernel, carveout_percent);
    int ctas, threads;
    size_t bytes;
    OK(cudaOccupancyMaxPotentialBlockSize(&ctas, &threads, add));
    CHECK(ctas == 264 && threads == 1024);
    OK(cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, use_shared, 4, 128));
    CHECK(bytes == 52 << 10);
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

static void test_streams() {
    cudaStream_t stream;
    cudaEvent_t start, end, untimed;
    unsigned flags;
    int priority, calls = 0, *sum = device_zeros(1);
    float elapsed_ms = -1;
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1));
    OK(cudaStreamGetFlags(stream, &flags));
    OK(cudaStreamGetPriority(stream, &priority));
    CHECK(flags == cudaStreamNonBlocking && priority == -1);
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&end));
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    OK(cudaEventRecord(start, stream));
    GIVES(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&elapsed_ms, start, end));
    add<<<1, 1, 0, stream>>>(sum, 1);
    OK(cudaLaunchHostFunc(stream, count_call, &calls));
    OK(cudaStreamAddCallback(
        stream, [](cudaStream_t, cudaError_t, void *data) { count_call(data); }, &calls, 0));
    OK(cudaEventRecord(end, stream));
    OK(cudaEventRecord(untimed, cudaStreamPerThread));
    OK(cudaStreamWaitEvent(cudaStreamLegacy, end));
    OK(cudaEventSynchronize(end));
    OK(cudaStreamQuery(stream));
    OK(cudaEventElapsedTime(&elapsed_ms, start, end));
    CHECK(elapsed_ms > 0 && calls == 2 && value_at(sum) == 1);
    GIVES(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&elapsed_ms, start, untimed));
    OK(cudaEventDestroy(end));
    GIVES(cudaErrorInvalidResourceHandle, cudaEventRecord(end));
    OK(cudaStreamDestroy(stream));
    LAUNCH_GIVES(cudaErrorInvalidResourceHandle, add<<<1, 1, 0, stream>>>(sum, 1));
}

static void test_graphs() {
    cudaStream_t stream, branch;
    cudaEvent_t meeting;
    cudaGraph_t graph, spoilt;
    cudaGraphExec_t executable;
    cudaStreamCaptureStatus status;
    size_t nodes;
    int calls = 0, *sum = device_zeros(1), *scratch, *result;
    OK(cudaMallocHost(&result, sizeof *result));
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&branch, cudaStreamNonBlocking));
    OK(cudaEventCreate(&meeting));

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    OK(cudaMallocAsync(&scratch, sizeof *scratch, stream));
    OK(cudaMemsetAsync(scratch, 0, sizeof *scratch, stream));
    for (int amount = 1; amount <= 2; amount++)
        add<<<1, 1, 0, stream>>>(scratch, amount);
    OK(cudaEventRecord(meeting, stream));
    OK(cudaStreamWaitEvent(branch, meeting));
    add<<<1, 1, 0, branch>>>(sum, 10);
    OK(cudaStreamGetCaptureInfo(branch, &status));
    CHECK(status == cudaStreamCaptureStatusActive);
    OK(cudaEventRecord(meeting, branch));
    OK(cudaStreamWaitEvent(stream, meeting));
    OK(cudaMemcpyAsync(result, scratch, sizeof *result, cudaMemcpyDeviceToHost, stream));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaLaunchHostFunc(stream, count_call, &calls));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaStreamIsCapturing(branch, &status));
    OK(cudaGraphGetNodes(graph, nullptr, &nodes));
    CHECK(status == cudaStreamCaptureStatusNone && nodes >= 6 && !calls && value_at(sum) == 0);

    OK(cudaGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    OK(cudaGraphDestroy(graph));
    for (int i = 0; i < 3; i++)
        OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(*result == 3 && calls == 3 && value_at(sum) == 30);

    cudaGraphExecUpdateResultInfo update;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add<<<1, 1, 0, stream>>>(sum, 100);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphExecDestroy(executable));
    GIVES(cudaErrorInvalidValue, cudaGraphLaunch(executable, stream));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphExecUpdate(executable, graph, &update));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(update.result == cudaGraphExecUpdateSuccess && value_at(sum) == 130);

    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    GIVES(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(stream));
    GIVES(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(stream, &spoilt));
    OK(cudaStreamSynchronize(stream));
    GIVES(cudaErrorStreamCaptureUnsupported,
          cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
}

static void test_threads() {
    std::vector<std::thread> threads;
    int sums[4] = {};
    for (int &sum : sums)
        threads.emplace_back([&sum] {
            for (int i = 0; i < 25; i++) {
                int *own;
                cudaMalloc(&own, sizeof sum);
                cudaMemcpy(own, &sum, sizeof sum, cudaMemcpyHostToDevice);
                add<<<1, 1>>>(own, 2);
                cudaMemcpy(&sum, own, sizeof sum, cudaMemcpyDeviceToHost);
                cudaFree(own);
            }
        });
    for (std::thread &thread : threads)
        thread.join();
    for (int sum : sums)
        CHECK(sum == 50);
}

static void test_reset() {
    int *old = device_zeros(1);
    OK(cudaDeviceReset());
    GIVES(cudaErrorInvalidValue, cudaFree(old));
    int *sum = device_zeros(1);
    add<<<1, 1>>>(sum, 1);
    CHECK(value_at(sum) == 1);
}

static void test_fault() {
    int *values, count;
    add<<<1, 1>>>(nullptr, 1);
    GIVES(cudaErrorIllegalAddress, cudaDeviceSynchronize());
    GIVES(cudaErrorIllegalAddress, cudaMalloc(&values, 4));
    CHECK(cudaGetDeviceCount(&count) == cudaSuccess);
    printf("the fault %s\n", failures ? "was lost" : "stuck");
}

static void be_refused(const std::string &what) {
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaGraph_t graph;
    cudaIpcMemHandle_t handle;
    if (what == "array")
        cudaMallocArray(&array, &format, 4, 4);
    else if (what == "graph")
        cudaGraphCreate(&graph, 0);
    else if (what == "cluster")
        launch_with(cluster_of(2), 2, device_zeros(1));
    else if (what == "ipc")
        cudaIpcGetMemHandle(&handle, device_zeros(1));
    CHECK(!"refused");
}

int main(int count, char **arguments) {
    if (count > 1 && !strcmp(arguments[1], "fault"))
        test_fault();
    else if (count > 1)
        be_refused(arguments[1]);
    else
        for (auto test : {test_properties, test_device, test_errors, test_allocation, test_pools,
                          test_copies, test_boxes, test_variables, test_launches, test_attributes,
                          test_occupancy, test_streams, test_graphs, test_threads, test_reset})
            test();
    return failures != 0;
}
