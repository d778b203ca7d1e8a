/* A fat binary is a header and then entries, each an image for one architecture. NVIDIA does not
 * publish the layout; this is what nvcc 12 and 13 write. */
#include "binary/binary.h"

#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

#define FATBIN_MAGIC UINT32_C(0xBA55ED50)
#define DAMAGED(what) TS_BAD(TS_NOWHERE, "a fat binary " what "; build it again with nvcc 12 or 13")

enum { MOST_IMAGE_BYTES = 1 << 30, MOST_ARCHITECTURE = 9999 };
enum {
    BY_LZ4 = 0x2000,
    BY_ZSTD = 0x8000,
    FOR_ONE_GPU = 0x100000,   /* as sm_90a */
    FOR_ONE_FAMILY = 0x200000 /* as sm_100f */
};

typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t body_bytes;
} fatbin_header;

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t body_bytes;
    uint32_t packed_bytes, unused_20[2], architecture, unused_32[2];
    uint64_t flags, unused_48, unpacked_bytes;
} entry_header;

static bool suits(const entry_header *entry, int capability) {
    int architecture = (int)entry->architecture;
    if (entry->flags & FOR_ONE_GPU)
        return architecture == capability;
    bool keeps_to_family = entry->kind == TS_CUBIN_IMAGE || entry->flags & FOR_ONE_FAMILY;
    return architecture <= capability && (!keeps_to_family || architecture / 10 == capability / 10);
}

/* Lower is better. Of two for one architecture, a GPU would take the specialised one if it could,
 * and the program may have other code in it. */
static int rank_of(const entry_header *entry, int capability) {
    int architecture = (int)entry->architecture;
    bool is_suited = suits(entry, capability);
    bool is_specialised = entry->flags & (FOR_ONE_GPU | FOR_ONE_FAMILY);
    int distance =
        is_suited || entry->kind == TS_CUBIN_IMAGE ? abs(architecture - capability) : architecture;
    return 2 * (is_suited ? distance : MOST_ARCHITECTURE + distance) +
           (is_suited != is_specialised);
}

static tilesim_status unpack(const entry_header *entry, const char *body, ts_arena *arena,
                             ts_image *image, tilesim_error **error) {
    bool is_packed = entry->flags & (BY_LZ4 | BY_ZSTD);
    uint64_t bytes = is_packed ? entry->unpacked_bytes : entry->body_bytes;
    if (bytes > MOST_IMAGE_BYTES || entry->body_bytes > MOST_IMAGE_BYTES)
        return TS_BAD(TS_NOWHERE, "a fat binary has an image of over 1 GiB; split its source file");
    if (is_packed && entry->packed_bytes > entry->body_bytes)
        return DAMAGED("has compressed data that overruns its entry");
    char *data = ts_reserve(arena, bytes + 1, 1);
    TS_NEED(data);
    size_t made_bytes = bytes;
    if (entry->flags & BY_ZSTD)
        made_bytes = ZSTD_decompress(data, bytes, body, entry->packed_bytes);
    else if (entry->flags & BY_LZ4)
        made_bytes = (size_t)LZ4_decompress_safe(body, data, (int)entry->packed_bytes, (int)bytes);
    else
        memcpy(data, body, bytes);
    if (made_bytes != bytes)
        return DAMAGED("has an image that does not decompress");
    data[bytes] = 0;
    image->data = data;
    image->bytes = bytes;
    return TILESIM_OK;
}

tilesim_status ts_fatbin_read(const void *bytes, size_t length, ts_image_kind kind, int capability,
                              ts_arena *arena, ts_image *image, tilesim_error **error) {
    *image = (ts_image){0};
    fatbin_header header;
    if (length < sizeof header)
        return DAMAGED("is cut short");
    memcpy(&header, bytes, sizeof header);
    if (header.magic != FATBIN_MAGIC || header.header_bytes < sizeof header)
        return DAMAGED("has an unknown header");
    if (!ts_lies_within(header.header_bytes, header.body_bytes, length))
        return DAMAGED("is cut short");
    const char *entries = (const char *)bytes + header.header_bytes, *best_body = NULL;
    entry_header entry, best = {0};
    for (uint64_t at = 0; at < header.body_bytes; at += entry.header_bytes + entry.body_bytes) {
        if (!ts_lies_within(at, sizeof entry, header.body_bytes))
            return DAMAGED("has an entry that is cut short");
        memcpy(&entry, entries + at, sizeof entry);
        if (entry.header_bytes < sizeof entry ||
            !ts_lies_within(at + entry.header_bytes, entry.body_bytes, header.body_bytes))
            return DAMAGED("has an entry of an impossible size");
        if (entry.kind != kind)
            continue;
        if (entry.architecture > MOST_ARCHITECTURE)
            return DAMAGED("has an entry for an unknown architecture");
        if (!best_body || rank_of(&entry, capability) < rank_of(&best, capability)) {
            best = entry;
            best_body = entries + at + entry.header_bytes;
        }
    }
    if (!best_body)
        return TILESIM_OK;
    image->architecture = (int)best.architecture;
    image->suits_gpu = suits(&best, capability);
    return unpack(&best, best_body, arena, image, error);
}

/* In a running program, only its own header says how long a fat binary is. */
static size_t stated_bytes(const void *fatbin) {
    fatbin_header header;
    memcpy(&header, fatbin, sizeof header);
    return header.header_bytes + header.body_bytes;
}

static tilesim_status check_wrapper(const ts_wrapper *wrapper, tilesim_error **error) {
    bool is_known = wrapper->magic == TS_WRAPPER_MAGIC && wrapper->fatbin &&
                    (wrapper->version == 1 || (wrapper->version == 2 && wrapper->linked));
    return is_known ? TILESIM_OK : DAMAGED("has an unknown wrapper");
}

/* Linking makes only a cubin, so the PTX stays with the files that were linked. */
tilesim_status ts_wrapper_ptx(const ts_wrapper *wrapper, int capability, ts_arena *arena,
                              ts_ptx_texts *ptx, tilesim_error **error) {
    *ptx = (ts_ptx_texts){.suits_gpu = true};
    TS_TRY(check_wrapper(wrapper, error));
    const void *const alone[] = {wrapper->fatbin, NULL};
    for (const void *const *part = wrapper->version == 1 ? alone : wrapper->linked; *part; part++) {
        ts_image image;
        TS_TRY(ts_fatbin_read(*part, stated_bytes(*part), TS_PTX_IMAGE, capability, arena, &image,
                              error));
        if (!image.data)
            continue;
        TS_PUSH(arena, ptx->texts, ptx->text_count, image.data);
        ptx->architecture = TS_MAX(ptx->architecture, image.architecture);
        ptx->suits_gpu &= image.suits_gpu;
    }
    return TILESIM_OK;
}

tilesim_status ts_wrapper_cubin(const ts_wrapper *wrapper, int capability, ts_arena *arena,
                                ts_image *cubin, tilesim_error **error) {
    TS_TRY(check_wrapper(wrapper, error));
    return ts_fatbin_read(wrapper->fatbin, stated_bytes(wrapper->fatbin), TS_CUBIN_IMAGE,
                          capability, arena, cubin, error);
}
