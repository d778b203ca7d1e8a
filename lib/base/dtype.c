#include "base/dtype.h"

#include "base/names.h"

const char *const ts_dtype_names[TS_DTYPES + 1] = {
    [TS_F64] = "f64",     [TS_F32] = "f32",    [TS_TF32] = "tf32", [TS_F16] = "f16",
    [TS_BF16] = "bf16",   [TS_FP8] = "fp8",    [TS_FP4] = "fp4",   [TS_INT8] = "int8",
    [TS_INT32] = "int32", [TS_INT64] = "int64"};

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
