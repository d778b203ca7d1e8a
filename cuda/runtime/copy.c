/* Copies and fills. Each is of a box, which may be a single row. */
#include "runtime/runtime.h"

enum { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED, FILL = -1 };

/* A call that takes no stream is never captured, and the host waits for it. */
#define AT_ONCE (~(ts_handle)0)

typedef struct {
    ts_pitched to, from;
    ts_extent extent;
    int direction;
    int fill_value;
} transfer;

typedef struct {
    const void *array;
    ts_extent corner;
    ts_pitched memory;
} box_side;

typedef struct {
    box_side from, to;
    ts_extent extent;
    int direction;
} box_copy;

typedef struct {
    box_side from;
    int from_device;
    box_side to;
    int to_device;
    ts_extent extent;
} peer_box_copy;

static ts_pitched rows_at(const void *start, size_t pitch_bytes) {
    return (ts_pitched){.start = (char *)start, .pitch_bytes = pitch_bytes};
}

/* SIZE_MAX if it overflows, which no range holds. */
static size_t offset_bytes(const ts_pitched *memory, ts_extent place) {
    size_t sum;
    bool overflows = __builtin_mul_overflow(place.layers, memory->rows, &sum) ||
                     __builtin_add_overflow(sum, place.rows, &sum) ||
                     __builtin_mul_overflow(sum, memory->pitch_bytes, &sum) ||
                     __builtin_add_overflow(sum, place.x_bytes, &sum);
    return overflows ? SIZE_MAX : sum;
}

static ts_code check_side(const ts_pitched *memory, ts_extent extent, bool is_on_device,
                          const char *role) {
    if ((extent.rows > 1 || extent.layers > 1) && extent.x_bytes > memory->pitch_bytes)
        return TS_REJECT(BAD_PITCH, "the %s has rows of %zu bytes, and a pitch of only %zu", role,
                         extent.x_bytes, memory->pitch_bytes);
    if (extent.layers > 1 && extent.rows > memory->rows)
        return TS_REJECT(BAD_VALUE, "the %s has layers of %zu rows, and a height of only %zu", role,
                         extent.rows, memory->rows);
    ts_extent end = {extent.x_bytes, extent.rows - 1, extent.layers - 1};
    return ts_check_range(memory->start, offset_bytes(memory, end), !is_on_device, role);
}

static ts_code check_transfer(const transfer *work) {
    int direction = work->direction;
    bool is_within_device = direction == DEVICE_TO_DEVICE;
    TS_PASS(check_side(&work->to, work->extent,
                       is_within_device || direction == HOST_TO_DEVICE || direction == FILL,
                       "destination"));
    return direction == FILL
               ? TS_CUDA_OK
               : check_side(&work->from, work->extent,
                            is_within_device || direction == DEVICE_TO_HOST, "source");
}

static bool is_dense(const ts_pitched *memory, ts_extent extent) {
    return memory->pitch_bytes == extent.x_bytes &&
           (extent.layers == 1 || memory->rows == extent.rows);
}

/* Checked again, since a graph may run after its memory was freed. */
static ts_code run_transfer(const void *arguments) {
    const transfer *work = arguments;
    TS_PASS(check_transfer(work));
    ts_extent extent = work->extent;
    bool is_fill = work->direction == FILL;
    /* As one piece, it can be seen to replace all of a stale allocation. */
    if (is_dense(&work->to, extent) && (is_fill || is_dense(&work->from, extent)))
        extent = (ts_extent){extent.x_bytes * extent.rows * extent.layers, 1, 1};
    for (ts_extent at = {0}; at.layers < extent.layers; at.layers++)
        for (at.rows = 0; at.rows < extent.rows; at.rows++) {
            char *to = work->to.start + offset_bytes(&work->to, at);
            const char *from = is_fill ? NULL : work->from.start + offset_bytes(&work->from, at);
            if (is_fill)
                memset(to, work->fill_value, extent.x_bytes);
            else
                memmove(to, from, extent.x_bytes);
            ts_gpu_note_copy(to, from, extent.x_bytes);
        }
    return TS_CUDA_OK;
}

static ts_code submit(transfer work, ts_handle stream) {
    if (!work.extent.x_bytes || !work.extent.rows || !work.extent.layers)
        return TS_CUDA_OK;
    TS_PASS(check_transfer(&work));
    TS_PASS(
        ts_submit(stream == AT_ONCE ? TS_LEGACY_STREAM : stream, run_transfer, &work, sizeof work));
    if (stream == AT_ONCE && work.direction != FILL)
        ts_gpu_note_wait();
    return TS_CUDA_OK;
}

static ts_code copy(ts_pitched to, ts_pitched from, ts_extent extent, int direction,
                    ts_handle stream) {
    if (direction < HOST_TO_HOST || direction > INFERRED)
        return TS_REJECT(BAD_DIRECTION, "%d is no cudaMemcpyKind", direction);
    return submit((transfer){to, from, extent, direction, 0}, stream);
}

static ts_code copy_bytes(void *to, const void *from, size_t bytes, int direction,
                          ts_handle stream) {
    return copy(rows_at(to, bytes), rows_at(from, bytes), (ts_extent){bytes, 1, 1}, direction,
                stream);
}

static ts_code copy_to_peer(void *to, int to_device, const void *from, int from_device,
                            size_t bytes, ts_handle stream) {
    TS_PASS(ts_check_device(to_device ? to_device : from_device));
    return copy_bytes(to, from, bytes, DEVICE_TO_DEVICE, stream);
}

static ts_pitched corner_of(const box_side *side) {
    ts_pitched memory = side->memory;
    size_t bytes = offset_bytes(&memory, side->corner);
    memory.start = memory.start && bytes <= PTRDIFF_MAX ? memory.start + bytes : NULL;
    return memory;
}

static ts_code copy_box(const box_copy *box, ts_handle stream) {
    TS_PASS(TS_NOT_NULL(box));
    return copy(corner_of(&box->to), corner_of(&box->from), box->extent, box->direction, stream);
}

static ts_code copy_box_to_peer(const peer_box_copy *box, ts_handle stream) {
    TS_PASS(TS_NOT_NULL(box));
    TS_PASS(ts_check_device(box->to_device ? box->to_device : box->from_device));
    return copy_box(&(box_copy){box->from, box->to, box->extent, DEVICE_TO_DEVICE}, stream);
}

/* `host_direction` is the way between the host and the variable. */
static ts_code copy_variable(const void *variable, const void *other, size_t bytes, size_t offset,
                             int direction, int host_direction, ts_handle stream) {
    char *start;
    size_t variable_bytes;
    TS_PASS(ts_find_variable(variable, &start, &variable_bytes));
    if (direction != host_direction && direction != DEVICE_TO_DEVICE && direction != INFERRED)
        return TS_REJECT(BAD_DIRECTION, "its cudaMemcpyKind has the variable on the host");
    if (offset > variable_bytes || bytes > variable_bytes - offset)
        return TS_REJECT(BAD_VALUE,
                         "it copies %zu bytes, from byte %zu of a variable of %zu; check the size",
                         bytes, offset, variable_bytes);
    return host_direction == HOST_TO_DEVICE
               ? copy_bytes(start + offset, other, bytes, direction, stream)
               : copy_bytes((void *)other, start + offset, bytes, direction, stream);
}

static ts_code fill(ts_pitched to, int value, ts_extent extent, ts_handle stream) {
    return submit((transfer){.to = to, .extent = extent, .direction = FILL, .fill_value = value},
                  stream);
}

/* Defines a function and its Async twin, which also takes a stream. */
#define TRANSFER(name, call, ...)                                                                  \
    TS_PTDS_API(name, __VA_ARGS__) {                                                               \
        TS_ENTER();                                                                                \
        const ts_handle stream = AT_ONCE;                                                          \
        return call;                                                                               \
    }                                                                                              \
    TS_PTSZ_API(name##Async, __VA_ARGS__, ts_handle stream) {                                      \
        TS_ENTER();                                                                                \
        return call;                                                                               \
    }

// clang-format off
TRANSFER(cudaMemcpy, copy_bytes(to, from, bytes, direction, stream),
         void *to, const void *from, size_t bytes, int direction)
TRANSFER(cudaMemcpy2D, copy(rows_at(to, to_pitch_bytes), rows_at(from, from_pitch_bytes),
                            (ts_extent){width_bytes, rows, 1}, direction, stream),
         void *to, size_t to_pitch_bytes, const void *from, size_t from_pitch_bytes,
         size_t width_bytes, size_t rows, int direction)
TRANSFER(cudaMemcpy3D, copy_box(box, stream), const box_copy *box)
TRANSFER(cudaMemcpyPeer, copy_to_peer(to, to_device, from, from_device, bytes, stream),
         void *to, int to_device, const void *from, int from_device, size_t bytes)
TRANSFER(cudaMemcpy3DPeer, copy_box_to_peer(box, stream), const peer_box_copy *box)
TRANSFER(cudaMemcpyToSymbol,
         copy_variable(variable, from, bytes, offset, direction, HOST_TO_DEVICE, stream),
         const void *variable, const void *from, size_t bytes, size_t offset, int direction)
TRANSFER(cudaMemcpyFromSymbol,
         copy_variable(variable, to, bytes, offset, direction, DEVICE_TO_HOST, stream),
         void *to, const void *variable, size_t bytes, size_t offset, int direction)
TRANSFER(cudaMemset, fill(rows_at(to, bytes), value, (ts_extent){bytes, 1, 1}, stream),
         void *to, int value, size_t bytes)
TRANSFER(cudaMemset2D,
         fill(rows_at(to, pitch_bytes), value, (ts_extent){width_bytes, rows, 1}, stream),
         void *to, size_t pitch_bytes, int value, size_t width_bytes, size_t rows)
TRANSFER(cudaMemset3D, fill(to, value, extent, stream), ts_pitched to, int value, ts_extent extent)
// clang-format on

TS_API(cudaGetSymbolAddress, char **start, const void *variable) {
    TS_ENTER();
    size_t bytes;
    TS_PASS(TS_NOT_NULL(start));
    return ts_find_variable(variable, start, &bytes);
}

TS_API(cudaGetSymbolSize, size_t *bytes, const void *variable) {
    TS_ENTER();
    char *start;
    TS_PASS(TS_NOT_NULL(bytes));
    return ts_find_variable(variable, &start, bytes);
}
