/* Streams and events. All work is done when it is submitted, which is one of the orders that a GPU
 * may take, so a stream only decides whether work is captured. */
#include "runtime/runtime.h"

#include <time.h>

enum { WITHOUT_TIMING = 2, EXTERNAL_EVENT = 1, HIGHEST_PRIORITY = -5 };

typedef struct {
    ts_handle handle;
    unsigned flags;
    int priority;
    ts_handle graph; /* of its last capture, which may have ended */
    bool began_capture;
} stream_state;

typedef struct {
    ts_handle handle;
    unsigned flags;
    ts_handle graph;     /* that its stream was capturing when it was recorded, or 0 */
    int64_t recorded_ns; /* 0 if it has no time */
} event_state;

typedef struct {
    void (*function)(void *data);
    void (*callback)(ts_handle stream, ts_code status, void *data);
    ts_handle stream;
    void *data;
} host_call;

static ts_table streams, events;

/* Stream 0 is taken for the thread's own, since the legacy stream can never be capturing. */
static ts_code find_stream(ts_handle handle, stream_state **found) {
    static stream_state legacy = {.handle = TS_LEGACY_STREAM};
    static _Thread_local stream_state own = {.handle = TS_THREAD_STREAM};
    *found = handle == TS_LEGACY_STREAM   ? &legacy
             : handle <= TS_THREAD_STREAM ? &own
                                          : ts_table_find(&streams, handle);
    if (!*found)
        return TS_REJECT(BAD_HANDLE, "the stream was never created, or has been destroyed");
    if (!ts_capture_state_of((*found)->graph))
        (*found)->graph = 0;
    return TS_CUDA_OK;
}

static ts_code find_event(ts_handle handle, event_state **found) {
    *found = ts_table_find(&events, handle);
    return *found ? TS_CUDA_OK
                  : TS_REJECT(BAD_HANDLE, "the event was never created, or has been destroyed");
}

ts_code ts_stream_capture(ts_handle stream, ts_handle *graph) {
    stream_state *found;
    TS_PASS(find_stream(stream, &found));
    *graph = found->graph;
    return TS_CUDA_OK;
}

ts_code ts_submit(ts_handle stream, ts_work *work, const void *arguments, size_t bytes) {
    ts_handle graph;
    TS_PASS(ts_stream_capture(stream, &graph));
    return graph ? ts_capture_add(graph, work, arguments, bytes) : work(arguments);
}

void ts_reset_streams(void) {
    ts_table_clear(&streams);
    ts_table_clear(&events);
}

static ts_code wait_unless_capturing(ts_handle graph) {
    if (ts_capture_state_of(graph)) {
        ts_capture_spoil(graph);
        return TS_REJECT(NOT_CAPTURABLE, "the host cannot wait for work that is being captured");
    }
    ts_gpu_note_wait();
    return TS_CUDA_OK;
}

static ts_code create_stream(ts_handle *handle, unsigned flags, int priority) {
    TS_PASS(TS_GIVE(handle, ts_new_handle()));
    stream_state *added = ts_table_add(&streams, *handle, sizeof *added);
    added->flags = flags;
    added->priority = TS_MIN(TS_MAX(priority, HIGHEST_PRIORITY), 0);
    return TS_CUDA_OK;
}

TS_API(cudaStreamCreate, ts_handle *stream) {
    TS_ENTER();
    return create_stream(stream, 0, 0);
}

TS_API(cudaStreamCreateWithFlags, ts_handle *stream, unsigned flags) {
    TS_ENTER();
    return create_stream(stream, flags, 0);
}

TS_API(cudaStreamCreateWithPriority, ts_handle *stream, unsigned flags, int priority) {
    TS_ENTER();
    return create_stream(stream, flags, priority);
}

TS_API(cudaDeviceGetStreamPriorityRange, int *lowest, int *highest) {
    if (lowest)
        *lowest = 0;
    if (highest)
        *highest = HIGHEST_PRIORITY;
    return TS_CUDA_OK;
}

TS_API(cudaStreamDestroy, ts_handle stream) {
    TS_ENTER();
    stream_state *found;
    TS_PASS(find_stream(stream, &found));
    if (stream <= TS_THREAD_STREAM)
        return TS_REJECT(BAD_HANDLE, "a default stream cannot be destroyed");
    ts_table_remove(&streams, found);
    return TS_CUDA_OK;
}

#define STREAM_QUERY(name, type, value)                                                            \
    TS_PTSZ_API(name, ts_handle stream, __typeof__(type) *result) {                                \
        TS_ENTER();                                                                                \
        stream_state *found;                                                                       \
        TS_PASS(find_stream(stream, &found));                                                      \
        return TS_GIVE(result, value);                                                             \
    }
STREAM_QUERY(cudaStreamGetFlags, unsigned, found->flags)
STREAM_QUERY(cudaStreamGetPriority, int, found->priority)
STREAM_QUERY(cudaStreamGetId, uint64_t, found->handle)
STREAM_QUERY(cudaStreamGetDevice, int, 0)
STREAM_QUERY(cudaStreamIsCapturing, ts_capture_state, ts_capture_state_of(found->graph))

TS_PTSZ_API(cudaStreamSynchronize, ts_handle stream) {
    TS_ENTER();
    ts_handle graph;
    TS_PASS(ts_stream_capture(stream, &graph));
    return wait_unless_capturing(graph);
}
TS_ALIAS(cudaStreamQuery, cudaStreamSynchronize);
TS_ALIAS(cudaStreamQuery_ptsz, cudaStreamSynchronize);

static ts_code run_host_call(const void *arguments) {
    const host_call *call = arguments;
    ts_gpu_note_wait();
    if (call->function)
        call->function(call->data);
    else
        call->callback(call->stream, TS_CUDA_OK, call->data);
    return TS_CUDA_OK;
}

TS_PTSZ_API(cudaLaunchHostFunc, ts_handle stream, void (*function)(void *), void *data) {
    TS_ENTER();
    TS_PASS(TS_NOT_NULL(function));
    return ts_submit(stream, run_host_call, &(host_call){function, NULL, stream, data},
                     sizeof(host_call));
}

TS_PTSZ_API(cudaStreamAddCallback, ts_handle stream, void (*callback)(ts_handle, ts_code, void *),
            void *data) {
    TS_ENTER();
    TS_PASS(TS_NOT_NULL(callback));
    return ts_submit(stream, run_host_call, &(host_call){NULL, callback, stream, data},
                     sizeof(host_call));
}

static ts_code begin_capture(ts_handle stream) {
    stream_state *found;
    TS_PASS(find_stream(stream, &found));
    if (stream == TS_LEGACY_STREAM)
        return TS_REJECT(NOT_CAPTURABLE, "the legacy stream cannot be captured; create a stream");
    if (found->graph)
        return TS_REJECT(BAD_STATE, "the stream is capturing already");
    found->graph = ts_capture_begin();
    found->began_capture = true;
    return TS_CUDA_OK;
}

TS_API(cudaStreamBeginCapture, ts_handle stream) {
    TS_ENTER();
    return begin_capture(stream ? stream : TS_LEGACY_STREAM);
}

TS_API(cudaStreamBeginCapture_ptsz, ts_handle stream) {
    TS_ENTER();
    return begin_capture(stream);
}

TS_PTSZ_API(cudaStreamEndCapture, ts_handle stream, ts_handle *graph) {
    TS_ENTER();
    stream_state *found;
    TS_PASS(TS_GIVE(graph, 0));
    TS_PASS(find_stream(stream, &found));
    if (!found->graph)
        return TS_REJECT(BAD_STATE, "the stream is not capturing");
    if (!found->began_capture)
        return TS_REJECT(CAPTURE_UNMATCHED,
                         "the stream only joined the capture; end it where it began");
    TS_PASS(ts_capture_end(found->graph));
    return TS_GIVE(graph, found->graph);
}

/* A graph keeps no edges, so no work is said to depend on any. */
static ts_code describe_capture(ts_handle stream, ts_capture_state *state, uint64_t *id,
                                ts_handle *graph, void **nodes, void **edges, size_t *count) {
    ts_handle captured;
    TS_PASS(ts_stream_capture(stream, &captured));
    if (id)
        *id = captured;
    if (graph)
        *graph = captured;
    if (nodes)
        *nodes = NULL;
    if (edges)
        *edges = NULL;
    if (count)
        *count = 0;
    return TS_GIVE(state, ts_capture_state_of(captured));
}

TS_PTSZ_API(cudaStreamGetCaptureInfo_v2, ts_handle stream, ts_capture_state *state, uint64_t *id,
            ts_handle *graph, void **nodes, size_t *count) {
    TS_ENTER();
    return describe_capture(stream, state, id, graph, nodes, NULL, count);
}

TS_PTSZ_API(cudaStreamGetCaptureInfo_v3, ts_handle stream, ts_capture_state *state, uint64_t *id,
            ts_handle *graph, void **nodes, void **edges, size_t *count) {
    TS_ENTER();
    return describe_capture(stream, state, id, graph, nodes, edges, count);
}
#if TS_CUDA_MAJOR >= 13
TS_ALIAS(cudaStreamGetCaptureInfo, cudaStreamGetCaptureInfo_v3);
TS_ALIAS(cudaStreamGetCaptureInfo_ptsz, cudaStreamGetCaptureInfo_v3);
#endif

static ts_code create_event(ts_handle *handle, unsigned flags) {
    TS_PASS(TS_GIVE(handle, ts_new_handle()));
    event_state *added = ts_table_add(&events, *handle, sizeof *added);
    added->flags = flags;
    return TS_CUDA_OK;
}

TS_API(cudaEventCreate, ts_handle *event) {
    TS_ENTER();
    return create_event(event, 0);
}

TS_API(cudaEventCreateWithFlags, ts_handle *event, unsigned flags) {
    TS_ENTER();
    return create_event(event, flags);
}

TS_API(cudaEventDestroy, ts_handle event) {
    TS_ENTER();
    event_state *found;
    TS_PASS(find_event(event, &found));
    ts_table_remove(&events, found);
    return TS_CUDA_OK;
}

static ts_code stamp_event(const void *arguments) {
    event_state *found;
    struct timespec now;
    TS_PASS(find_event(*(const ts_handle *)arguments, &found));
    clock_gettime(CLOCK_MONOTONIC, &now);
    found->recorded_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    return TS_CUDA_OK;
}

/* Under capture an event only joins streams, unless it is external. */
static ts_code record_event(ts_handle event, ts_handle stream, unsigned flags) {
    event_state *found;
    TS_PASS(find_event(event, &found));
    TS_PASS(ts_stream_capture(stream, &found->graph));
    found->recorded_ns = 0;
    if (found->graph && !(flags & EXTERNAL_EVENT))
        return TS_CUDA_OK;
    found->graph = 0;
    return ts_submit(stream, stamp_event, &event, sizeof event);
}

TS_PTSZ_API(cudaEventRecord, ts_handle event, ts_handle stream) {
    TS_ENTER();
    return record_event(event, stream, 0);
}

TS_PTSZ_API(cudaEventRecordWithFlags, ts_handle event, ts_handle stream, unsigned flags) {
    TS_ENTER();
    return record_event(event, stream, flags);
}

TS_PTSZ_API(cudaStreamWaitEvent, ts_handle stream, ts_handle event) {
    TS_ENTER();
    stream_state *waiter;
    event_state *awaited;
    TS_PASS(find_stream(stream, &waiter));
    TS_PASS(find_event(event, &awaited));
    if (!ts_capture_state_of(awaited->graph) || waiter->graph == awaited->graph)
        return TS_CUDA_OK;
    if (waiter->graph)
        return TS_REJECT(CAPTURES_MERGED, "the stream and the event belong to different captures");
    if (stream == TS_LEGACY_STREAM)
        return TS_REJECT(NOT_CAPTURABLE,
                         "the legacy stream cannot join a capture; create a stream");
    waiter->graph = awaited->graph;
    waiter->began_capture = false;
    return TS_CUDA_OK;
}

TS_API_PAIR(cudaEventSynchronize, cudaEventQuery, ts_handle event) {
    TS_ENTER();
    event_state *found;
    TS_PASS(find_event(event, &found));
    return wait_unless_capturing(found->graph);
}

TS_API_PAIR(cudaEventElapsedTime, cudaEventElapsedTime_v2, float *elapsed_ms, ts_handle start,
            ts_handle end) {
    TS_ENTER();
    event_state *first, *last;
    TS_PASS(find_event(start, &first));
    TS_PASS(find_event(end, &last));
    if (!first->recorded_ns || !last->recorded_ns || (first->flags | last->flags) & WITHOUT_TIMING)
        return TS_REJECT(BAD_HANDLE, "an event was not recorded, or was created without timing");
    ts_gpu_warn("times that the program measures are the interpreter's, not the GPU's; use those "
                "of the report");
    return TS_GIVE(elapsed_ms, (float)((double)(last->recorded_ns - first->recorded_ns) / 1e6));
}
