/* Element types. */
#ifndef TS_BASE_DTYPE_H
#define TS_BASE_DTYPE_H

typedef enum {
    TS_F64,
    TS_F32,
    TS_TF32,
    TS_F16,
    TS_BF16,
    TS_FP8,
    TS_FP4,
    TS_INT8,
    TS_INT32,
    TS_INT64,
    TS_DTYPES
} ts_dtype;

extern const char *const ts_dtype_names[TS_DTYPES + 1];

/* Also knows the spellings of PyTorch and Triton. -1 if it is no dtype. */
int ts_dtype_find(const char *name);

static inline int ts_dtype_bits(ts_dtype dtype) {
    static const int bits[TS_DTYPES] = {
        [TS_F64] = 64, [TS_F32] = 32, [TS_TF32] = 32, [TS_F16] = 16,   [TS_BF16] = 16,
        [TS_FP8] = 8,  [TS_FP4] = 4,  [TS_INT8] = 8,  [TS_INT32] = 32, [TS_INT64] = 64};
    return bits[dtype];
}

#endif
