/* A libFuzzer target for the readers of fat binaries and cubins. Seed it with what `nvcc -fatbin`
 * and `nvcc -cubin` write. */
#include "binary/binary.h"
#include <stdlib.h>

static void read_cubin(const void *bytes, size_t length, ts_arena *arena) {
    ts_names registers = {0};
    tilesim_error *error = NULL;
    if ((ts_cubin_read(bytes, length, arena, &registers, &error) != TILESIM_OK) != (error != NULL))
        abort();
    tilesim_error_destroy(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    static const int capabilities[] = {80, 90, 103};
    int capability = capabilities[length % TS_COUNT(capabilities)];
    ts_arena arena = {0};
    ts_image image;
    read_cubin(bytes, length, &arena);
    if (!ts_fatbin_read(bytes, length, TS_CUBIN_IMAGE, capability, &arena, &image, NULL) &&
        image.data)
        read_cubin(image.data, image.bytes, &arena);
    /* A wrapper's lengths are trusted, so it gets only what has been found whole. */
    if (!ts_fatbin_read(bytes, length, TS_PTX_IMAGE, capability, &arena, &image, NULL)) {
        const void *const linked[] = {bytes, NULL};
        ts_wrapper wrapper = {TS_WRAPPER_MAGIC, 1 + length % 2, bytes, linked};
        ts_ptx_texts ptx;
        if (ts_wrapper_ptx(&wrapper, capability, &arena, &ptx, NULL) ||
            ptx.text_count != (image.data != NULL) ||
            (image.data && strcmp(ptx.texts[0], image.data) != 0))
            abort();
    }
    ts_arena_release(&arena);
    return 0;
}
