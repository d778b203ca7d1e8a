/* The one device: its properties, its settings, and calls that change nothing here. */
#include "runtime/runtime.h"

#include <stdio.h>

/* An architecture file gives only the bandwidth. Programs work it out from a width and a clock, so
 * the width is that of five stacks of HBM, and the clock is whatever makes the product right. */
enum { DRAM_BUS_BITS = 5120 };
enum { LAST_ATTRIBUTE = 147, LAST_CACHE_PREFERENCE = 3, MAPS_HOST = 8 };
enum { VERSION = TS_CUDA_MAJOR >= 13 ? 13000 : 12090 };

#if TS_CUDA_MAJOR >= 13
#define RETIRED(...)
#else
#define RETIRED FIELD
#endif

typedef struct {
    char name[256], uuid[16], luid[12];
#define FIELD(type, name, ...) type name;
#define GAP(name, ints) int name[ints];
#include "runtime/properties.def"
#undef FIELD
#undef GAP
} device_properties;

_Static_assert(sizeof(device_properties) == (TS_CUDA_MAJOR >= 13 ? 1008 : 1032),
               "the size of cudaDeviceProp");

/* The limits are the stack, printf's buffer, the heap, two of device launches, and two of L2. */
#define FIRST_SETTINGS                                                                             \
    {                                                                                              \
        .limits = { 1024, 1 << 20, 8 << 20, 2, 2048, 64, 0 }                                       \
    }
static struct device_settings {
    size_t limits[7];
    unsigned flags;
    int cache_preference;
} settings = FIRST_SETTINGS;

ts_code ts_check_device(int device) {
    return device ? TS_REJECT(BAD_DEVICE, "there is no GPU %d; only GPU 0 is simulated", device)
                  : TS_CUDA_OK;
}

ts_code ts_check_cache_preference(int preference) {
    return preference < 0 || preference > LAST_CACHE_PREFERENCE
               ? TS_REJECT(BAD_VALUE, "%d is no cudaFuncCache", preference)
               : TS_CUDA_OK;
}

int ts_device_cache_preference(void) {
    return settings.cache_preference;
}

#define GAP(...)

TS_API_PAIR(cudaGetDeviceProperties, cudaGetDeviceProperties_v2, device_properties *properties,
            int device) {
    TS_LOCK();
    const ts_gpu_properties *gpu = ts_gpu_properties_of();
    TS_PASS(ts_check_device(device));
    TS_PASS(TS_GIVE(properties, (device_properties){.uuid = "tilesim"}));
    snprintf(properties->name, sizeof properties->name, "%s", gpu->name);
#define FIELD(type, name, attribute, value) properties->name = (type)(value);
#include "runtime/properties.def"
#undef FIELD
    return TS_CUDA_OK;
}

TS_API(cudaDeviceGetAttribute, int *result, int wanted, int device) {
    TS_LOCK();
    const ts_gpu_properties *gpu = ts_gpu_properties_of();
    TS_PASS(ts_check_device(device));
    if (wanted < 1 || wanted > LAST_ATTRIBUTE)
        return TS_REJECT(BAD_VALUE, "a GPU has no attribute %d", wanted);
    const int64_t attributes[][2] = {
#undef RETIRED
#define RETIRED FIELD
#define FIELD(type, name, attribute, value) {attribute, (int64_t)(value)},
#include "runtime/properties.def"
    };
    for (int i = 0; i < TS_COUNT(attributes); i++)
        if (attributes[i][0] == wanted)
            return TS_GIVE(result, (int)attributes[i][1]);
    return TS_GIVE(result, 0);
}

#define QUERY(name, value)                                                                         \
    TS_API(name, int *result) {                                                                    \
        TS_LOCK();                                                                                 \
        return TS_GIVE(result, value);                                                             \
    }
QUERY(cudaGetDeviceCount, 1)
QUERY(cudaGetDevice, 0)
QUERY(cudaChooseDevice, 0)
QUERY(cudaDeviceGetByPCIBusId, 0)
QUERY(cudaDriverGetVersion, VERSION)
QUERY(cudaRuntimeGetVersion, VERSION)
QUERY(cudaGetDeviceFlags, (int)settings.flags | MAPS_HOST)
QUERY(cudaDeviceGetCacheConfig, settings.cache_preference)
QUERY(cudaDeviceGetSharedMemConfig, 1) /* banks of four bytes */

TS_API_PAIR(cudaSetDevice, cudaInitDevice, int device) {
    TS_LOCK();
    return ts_check_device(device);
}

TS_API(cudaDeviceGetPCIBusId, char *text, int bytes, int device) {
    TS_LOCK();
    TS_PASS(ts_check_device(device));
    TS_PASS(TS_NOT_NULL(text));
    snprintf(text, (size_t)TS_MAX(bytes, 0), "0000:00:00.0");
    return TS_CUDA_OK;
}

TS_API(cudaDeviceCanAccessPeer, int *can, int device, int peer) {
    TS_LOCK();
    TS_PASS(ts_check_device(device ? device : peer));
    return TS_GIVE(can, 0);
}

TS_API_PAIR(cudaDeviceEnablePeerAccess, cudaDeviceDisablePeerAccess, void) {
    TS_LOCK();
    return TS_REJECT(BAD_DEVICE, "the GPU has no peer; only GPU 0 is simulated");
}

TS_API(cudaSetDeviceFlags, unsigned flags) {
    TS_ENTER();
    settings.flags = flags;
    return TS_CUDA_OK;
}

TS_API(cudaDeviceSetCacheConfig, int preference) {
    TS_ENTER();
    TS_PASS(ts_check_cache_preference(preference));
    settings.cache_preference = preference;
    return TS_CUDA_OK;
}

static ts_code check_limit(int limit) {
    return limit < 0 || limit >= TS_COUNT(settings.limits)
               ? TS_REJECT(BAD_LIMIT, "%d is no cudaLimit", limit)
               : TS_CUDA_OK;
}

TS_API(cudaDeviceGetLimit, size_t *value, int limit) {
    TS_ENTER();
    TS_PASS(check_limit(limit));
    return TS_GIVE(value, settings.limits[limit]);
}

TS_API(cudaDeviceSetLimit, int limit, size_t value) {
    TS_ENTER();
    TS_PASS(check_limit(limit));
    settings.limits[limit] = value;
    return TS_CUDA_OK;
}

TS_API(cudaDeviceSynchronize, void) {
    TS_ENTER();
    ts_gpu_note_wait();
    return TS_CUDA_OK;
}

/* Modules stay loaded, so unlike a GPU's their variables keep their values. */
TS_API(cudaDeviceReset, void) {
    TS_LOCK();
    ts_reset_graphs();
    ts_reset_streams();
    ts_reset_memory();
    settings = (struct device_settings)FIRST_SETTINGS;
    ts_call_set_fault(TS_CUDA_OK);
    return TS_CUDA_OK;
}

#if TS_CUDA_MAJOR < 13
TS_ALIAS(cudaThreadSynchronize, cudaDeviceSynchronize);
TS_ALIAS(cudaThreadExit, cudaDeviceReset);
TS_ALIAS(cudaThreadGetLimit, cudaDeviceGetLimit);
TS_ALIAS(cudaThreadSetLimit, cudaDeviceSetLimit);
TS_ALIAS(cudaThreadGetCacheConfig, cudaDeviceGetCacheConfig);
TS_ALIAS(cudaThreadSetCacheConfig, cudaDeviceSetCacheConfig);
#endif

/* Hints, and what has no meaning for one simulated GPU. */
TS_API_PAIR(cudaProfilerStart, cudaProfilerStop, void) {
    TS_ENTER();
    return TS_CUDA_OK;
}
#define IGNORED(name) TS_ALIAS(name, cudaProfilerStart)
#define IGNORED_PTSZ(name)                                                                         \
    IGNORED(name);                                                                                 \
    IGNORED(name##_ptsz)
IGNORED(cudaCtxResetPersistingL2Cache);
IGNORED(cudaDeviceGraphMemTrim);
IGNORED(cudaDeviceSetSharedMemConfig);
IGNORED(cudaFuncSetSharedMemConfig);
IGNORED(cudaMemPoolSetAccess);
IGNORED(cudaMemPoolTrimTo);
IGNORED(cudaSetValidDevices);
IGNORED(cudaThreadExchangeStreamCaptureMode);
IGNORED_PTSZ(cudaGraphUpload);
IGNORED_PTSZ(cudaStreamAttachMemAsync);
IGNORED_PTSZ(cudaStreamCopyAttributes);
IGNORED_PTSZ(cudaStreamSetAttribute);
// NOLINTBEGIN(bugprone-reserved-identifier)
IGNORED(__cudaRegisterHostVar);
IGNORED(__cudaRegisterUnifiedTable);
// NOLINTEND(bugprone-reserved-identifier)
