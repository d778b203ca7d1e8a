/* The device code that nvcc leaves in a program: wrappers, fat binaries and cubins. */
#ifndef TS_BINARY_BINARY_H
#define TS_BINARY_BINARY_H

#include "base/names.h"

typedef enum { TS_PTX_IMAGE = 1, TS_CUBIN_IMAGE = 2 } ts_image_kind;

typedef struct {
    const char *data; /* followed by a 0; NULL if there is none of the kind */
    size_t bytes;
    int architecture; /* 90 for sm_90 */
    bool suits_gpu;   /* a real GPU of that capability could load it */
} ts_image;

/* Unpacks the image that is best for a capability: the newest PTX that suits it, or else the
 * oldest; or the nearest cubin. */
tilesim_status ts_fatbin_read(const void *bytes, size_t length, ts_image_kind kind, int capability,
                              ts_arena *arena, ts_image *image, tilesim_error **error);

/* Maps each function's name to the registers that a thread of it needs. */
tilesim_status ts_cubin_read(const void *bytes, size_t length, ts_arena *arena, ts_names *registers,
                             tilesim_error **error);

enum { TS_WRAPPER_MAGIC = 0x466243B1 };

/* What a program registers. Its pointers and their lengths are the program's own, and trusted. */
typedef struct {
    uint32_t magic, version;
    const void *fatbin;
    const void *const *linked; /* in version 2: those that it was linked from, and then NULL */
} ts_wrapper;

typedef struct {
    const char **texts;
    int text_count;
    int architecture; /* the highest among them */
    bool suits_gpu;
} ts_ptx_texts;

tilesim_status ts_wrapper_ptx(const ts_wrapper *wrapper, int capability, ts_arena *arena,
                              ts_ptx_texts *ptx, tilesim_error **error);
tilesim_status ts_wrapper_cubin(const ts_wrapper *wrapper, int capability, ts_arena *arena,
                                ts_image *cubin, tilesim_error **error);

static inline bool ts_lies_within(uint64_t offset, uint64_t bytes, uint64_t length) {
    return offset <= length && bytes <= length - offset;
}

#endif
