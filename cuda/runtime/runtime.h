/* What the files of the stand-in runtime share. It is built once for each TS_CUDA_MAJOR, without
 * NVIDIA's headers, so its types have only their layout in common with CUDA's.
 *
 * Both builds are loaded into one process. A file must therefore never call an exported function,
 * which might bind to the other build's. A function may leave out its last parameters if it has no
 * use for them, as the calling convention allows. */
#ifndef TS_RUNTIME_RUNTIME_H
#define TS_RUNTIME_RUNTIME_H

#include "gpu/gpu.h"

typedef enum {
#define CODE(identifier, number, ...) TS_CUDA_##identifier = (number),
#include "runtime/errors.def"
#undef CODE
} ts_code;

enum {
    TS_DEFAULT_SHARED_BYTES = 48 * 1024, /* what a CTA may have without asking */
    TS_PITCH_BYTES = 512,
    TS_MOST_BLOCK_Z = 64,
    TS_MOST_GRID_YZ = 65535
};

typedef struct {
    char *start;
    size_t pitch_bytes, width_bytes, rows; /* the last is of each layer */
} ts_pitched;

typedef struct {
    size_t x_bytes, rows, layers;
} ts_extent;

/* Defining the API. A program built for a default stream per thread calls other names, with the
 * suffix _ptsz if they take a stream and _ptds if they imply one. */

#define TS_EXPORT(type, name, ...)                                                                 \
    __attribute__((visibility("default"))) type name(__VA_ARGS__);                                 \
    type name(__VA_ARGS__)
#define TS_ALIAS(name, target)                                                                     \
    extern __typeof__(target)(name) __attribute__((visibility("default"), alias(#target)))
#define TS_API(name, ...) TS_EXPORT(ts_code, name, __VA_ARGS__)
#define TS_API_PAIR(name, second_name, ...)                                                        \
    __attribute__((visibility("default"), alias(#name))) ts_code second_name(__VA_ARGS__);         \
    TS_API(name, __VA_ARGS__)
#define TS_PTSZ_API(name, ...) TS_API_PAIR(name, name##_ptsz, __VA_ARGS__)
#define TS_PTDS_API(name, ...) TS_API_PAIR(name, name##_ptds, __VA_ARGS__)

/* calls.c */

/* Holds the lock until the function returns. */
#define TS_LOCK()                                                                                  \
    __attribute__((cleanup(ts_call_end), unused)) const char *outer_call_ = ts_call_begin(__func__)
/* The same, for a call that fails once a kernel has faulted. */
#define TS_ENTER()                                                                                 \
    TS_LOCK();                                                                                     \
    TS_PASS(ts_call_fault())
#define TS_PASS(call)                                                                              \
    do {                                                                                           \
        ts_code passed_ = (call);                                                                  \
        if (passed_)                                                                               \
            return passed_;                                                                        \
    } while (0)
/* Sets the thread's last error, and warns too, since programs seldom check. */
#define TS_REJECT(identifier, ...)                                                                 \
    (ts_call_reject(TS_CUDA_##identifier, __VA_ARGS__), TS_CUDA_##identifier)
#define TS_NOT_NULL(pointer)                                                                       \
    ((pointer) ? TS_CUDA_OK : TS_REJECT(BAD_VALUE, "it was given a null pointer"))
/* Hands a result to the caller. */
#define TS_GIVE(pointer, ...)                                                                      \
    ((pointer) ? (*(pointer) = (__VA_ARGS__), TS_CUDA_OK)                                          \
               : TS_REJECT(BAD_VALUE, "it was given a null pointer"))

const char *ts_call_begin(const char *name);
void ts_call_end(const char *const *outer_name);
void ts_call_reject(ts_code code, const char *format, ...) TS_PRINTF(2);
ts_code ts_call_fault(void);
void ts_call_set_fault(ts_code code);
/* Returns its argument, or ends the program if that is NULL. */
void *ts_must_have(void *memory);

/* objects.c */

/* The program sees a pointer. A handle is never used twice, so a stale one is always noticed. */
typedef uintptr_t ts_handle;
enum { TS_DEFAULT_STREAM, TS_LEGACY_STREAM, TS_THREAD_STREAM, TS_DEFAULT_POOL, TS_FIRST_HANDLE };

/* Zeroed objects by handle or address. Each starts with its key, a ts_handle. Start from {0}. */
typedef struct {
    void *root;
} ts_table;

ts_handle ts_new_handle(void);
void *ts_table_add(ts_table *table, ts_handle key, size_t bytes);
void *ts_table_find(const ts_table *table, ts_handle key); /* NULL if absent */
void *ts_table_any(const ts_table *table);                 /* NULL if empty */
void ts_table_remove(ts_table *table, void *object);
void ts_table_clear(ts_table *table);

/* modules.c */

typedef struct {
    const ts_function *function;
    int thread_registers;
    bool has_exact_registers; /* they are from a cubin that this GPU would run */
    int ptx_architecture, cubin_architecture;
    size_t constant_bytes;
    int most_dynamic_shared_bytes;
    int carveout_percent; /* -1 for no preference */
    int cache_preference;
} ts_cuda_kernel;

/* Each reads the module, if this is its first use. */
ts_code ts_find_kernel(const void *host_function, ts_cuda_kernel **kernel);
ts_code ts_find_variable(const void *host_variable, char **start, size_t *bytes);
bool ts_is_managed(const ts_allocation *allocation);

/* kernels.c */

/* An inexact count is cut to what fits, so that it does not stop a launch that a GPU might run. */
int ts_thread_registers(const ts_cuda_kernel *kernel, int threads);
int ts_resident_ctas(const ts_cuda_kernel *kernel, int threads, size_t dynamic_shared_bytes);
_Noreturn void ts_refuse_clusters(const ts_cuda_kernel *kernel);

/* device.c */

ts_code ts_check_device(int device);
ts_code ts_check_cache_preference(int preference);
int ts_device_cache_preference(void);

/* allocate.c */

/* Whether the bytes lie in one allocation, or else start in the program's own memory if it may. */
ts_code ts_check_range(const void *start, size_t bytes, bool may_be_pageable, const char *role);
void ts_release_block(const void *start);
void ts_reset_memory(void);

/* streams.c */

/* Work takes a copy of its arguments, so that a graph can do it again. */
typedef ts_code ts_work(const void *arguments);
/* Does the work now, or adds it to the graph that the stream is capturing. */
ts_code ts_submit(ts_handle stream, ts_work *work, const void *arguments, size_t bytes);
/* The graph that the stream is capturing, or 0. */
ts_code ts_stream_capture(ts_handle stream, ts_handle *graph);
void ts_reset_streams(void);

/* graphs.c */

typedef enum { TS_NOT_CAPTURING, TS_CAPTURING, TS_CAPTURE_SPOILT } ts_capture_state;

ts_handle ts_capture_begin(void);
ts_capture_state ts_capture_state_of(ts_handle graph);
ts_code ts_capture_add(ts_handle graph, ts_work *work, const void *arguments, size_t bytes);
/* Frees the block once no graph can use it. */
void ts_capture_keep(ts_handle graph, const void *block);
void ts_capture_spoil(ts_handle graph);
ts_code ts_capture_end(ts_handle graph);
void ts_reset_graphs(void);

/* refused.c */

_Noreturn void ts_refuse_graph_nodes(const char *call_name);

#endif
