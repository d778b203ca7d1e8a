#include "base/dtype.h"

#include "base/names.h"

const char *const ts_dtype_names[TS_DTYPES + 1] = {"f64", "f32",  "tf32",  "f16",   "bf16", "fp8",
                                                   "fp4", "int8", "int32", "int64", NULL};

int ts_dtype_find(const char *name) {
    static const struct {
        const char *name;
        ts_dtype dtype;
    } aliases[] = {{"fp64", TS_F64},      {"float64", TS_F64}, {"fp32", TS_F32},
                   {"float32", TS_F32},   {"fp16", TS_F16},    {"float16", TS_F16},
                   {"bfloat16", TS_BF16}, {"float8", TS_FP8},  {"e4m3", TS_FP8},
                   {"e5m2", TS_FP8},      {"i8", TS_INT8},     {"i32", TS_INT32},
                   {"i64", TS_INT64}};
    int dtype = ts_word_index(ts_dtype_names, name);
    for (int i = 0; dtype < 0 && i < TS_COUNT(aliases); i++)
        if (ts_equal(aliases[i].name, name))
            dtype = (int)aliases[i].dtype;
    return dtype;
}

int ts_dtype_bits(ts_dtype dtype) {
    static const int bits[TS_DTYPES] = {64, 32, 32, 16, 16, 8, 4, 8, 32, 64};
    return bits[dtype];
}
