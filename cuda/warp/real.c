/* One lane of an instruction on floats of any format, and of a conversion. The work is done in
 * double precision and rounded once, in the mode that the host has been set to. An approximate
 * function is given its exact value. */
#include "warp/warp.h"

#include <fenv.h>
#include <math.h>

#define HAS(word) ts_has_word(instruction, TS_WORD_##word)

/* A format narrower than f32. E4M3 alone has no infinity, and uses that exponent for numbers. */
typedef struct {
    int exponent_bits, fraction_bits;
    double largest;
} format;

static const format formats[TS_TYPES] = {[TS_TYPE_E4M3] = {4, 3, 448},
                                         [TS_TYPE_E5M2] = {5, 2, 57344},
                                         [TS_TYPE_F16] = {5, 10, 65504},
                                         [TS_TYPE_BF16] = {8, 7, 0x1.FEp127},
                                         [TS_TYPE_TF32] = {8, 10, 0x1.FFCp127}};

double ts_real_value(ts_type type, uint64_t bits) {
    switch (type) {
    case TS_TYPE_F64:
        return ts_as_f64(bits);
    case TS_TYPE_F16:
    case TS_TYPE_E5M2:
        return ts_f16_value((uint32_t)bits << (type == TS_TYPE_F16 ? 0 : 8));
    case TS_TYPE_E4M3:
        return (bits & 0x7F) == 0x7F
                   ? NAN
                   : 256.0 * ts_f16_value((uint32_t)((bits & 0x80) << 8 | (bits & 0x7F) << 7));
    case TS_TYPE_BF16:
        return ts_as_f32((uint32_t)bits << 16);
    default:
        return ts_as_f32((uint32_t)bits & (type == TS_TYPE_TF32 ? 0xFFFFE000 : UINT32_MAX));
    }
}

static uint64_t narrow_bits(ts_type type, double value, double (*to_whole)(double)) {
    const format *own = &formats[type];
    int width = own->exponent_bits + own->fraction_bits,
        least = 2 - (1 << (own->exponent_bits - 1));
    uint64_t all = (UINT64_C(1) << width) - 1, sign = (uint64_t)(signbit(value) != 0) << width,
             infinity =
                 type == TS_TYPE_E4M3 ? all : all >> own->fraction_bits << own->fraction_bits;
    if (!isfinite(value))
        return isnan(value) ? all : sign | infinity;
    int exponent = value == 0 ? least : TS_MAX(ilogb(value), least), mode = fegetround();
    uint64_t magnitude = ((uint64_t)(exponent - least) << own->fraction_bits) +
                         (uint64_t)fabs(to_whole(ldexp(value, own->fraction_bits - exponent)));
    bool stays_finite = mode == FE_TOWARDZERO || mode == (sign ? FE_UPWARD : FE_DOWNWARD);
    return sign | TS_MIN(magnitude, infinity - stays_finite);
}

uint64_t ts_real_bits(ts_type type, double value) {
    return type == TS_TYPE_F64 ? ts_f64_bits(value)
           : type == TS_TYPE_F32
               ? ts_f32_bits((float)value)
               : narrow_bits(type, value, nearbyint) << (type == TS_TYPE_TF32 ? 13 : 0);
}

static uint64_t finish(const ts_instruction *instruction, ts_type type, double value) {
    if (HAS(SAT))
        value = value > 0 ? fmin(value, 1) : 0;
    if (HAS(RELU) && value < 0)
        value = 0;
    if (HAS(SATFINITE) && formats[type].largest && fabs(value) > formats[type].largest)
        value = copysign(formats[type].largest, value);
    return HAS(RNA) ? narrow_bits(TS_TYPE_TF32, value, round) << 13 : ts_real_bits(type, value);
}

static bool is_of_class(const ts_instruction *instruction, double value) {
    int kind = instruction->types[0] == TS_TYPE_F64 ? fpclassify(value) : fpclassify((float)value);
    return HAS(FINITE)       ? kind != FP_NAN && kind != FP_INFINITE
           : HAS(INFINITE)   ? kind == FP_INFINITE
           : HAS(NUMBER)     ? kind != FP_NAN
           : HAS(NOTANUMBER) ? kind == FP_NAN
           : HAS(NORMAL)     ? kind == FP_NORMAL || kind == FP_ZERO
                             : kind == FP_SUBNORMAL;
}

static double extreme(const ts_instruction *instruction, double a, double b) {
    if (isnan(a) || isnan(b))
        return HAS(NAN) ? NAN : isnan(a) ? b : a;
    return (a < b || (a == b && signbit(a))) == (instruction->opcode == TS_PTX_MIN) ? a : b;
}

static double apply(const ts_instruction *instruction, ts_type type, double a, double b, double c) {
    switch (instruction->opcode) {
    case TS_PTX_ADD:
        return a + b;
    case TS_PTX_SUB:
        return a - b;
    case TS_PTX_MUL:
        return a * b;
    case TS_PTX_MAD:
    case TS_PTX_FMA:
        return type == TS_TYPE_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    case TS_PTX_DIV:
        return a / b;
    case TS_PTX_ABS:
        return fabs(a);
    case TS_PTX_NEG:
        return -a;
    case TS_PTX_MIN:
    case TS_PTX_MAX:
        return extreme(instruction, extreme(instruction, a, b),
                       ts_source_count(instruction) > 2 ? c : b);
    case TS_PTX_RCP:
        return 1 / a;
    case TS_PTX_SQRT:
        return sqrt(a);
    case TS_PTX_RSQRT:
        return 1 / sqrt(a);
    case TS_PTX_SIN:
        return sin(a);
    case TS_PTX_COS:
        return cos(a);
    case TS_PTX_EX2:
        return exp2(a);
    case TS_PTX_LG2:
        return log2(a);
    case TS_PTX_TANH:
        return tanh(a);
    default:
        return copysign(b, a);
    }
}

uint64_t ts_real_lane(const ts_instruction *instruction, const uint64_t *sources) {
    ts_type type = ts_types[instruction->types[0]].element;
    uint64_t result = 0;
    if (instruction->opcode == TS_PTX_TESTP)
        return -(uint64_t)is_of_class(instruction, ts_real_value(type, sources[0]));
    for (int shift = 0; shift < 8 * ts_type_bytes(instruction); shift += 8 * ts_types[type].bytes)
        result |= finish(instruction, type,
                         apply(instruction, type, ts_real_value(type, sources[0] >> shift),
                               ts_real_value(type, sources[1] >> shift),
                               ts_real_value(type, sources[2] >> shift)))
                  << shift;
    return result;
}

static double rounded(const ts_instruction *instruction, double value) {
    return HAS(RNI)   ? nearbyint(value)
           : HAS(RZI) ? trunc(value)
           : HAS(RMI) ? floor(value)
           : HAS(RPI) ? ceil(value)
                      : value;
}

/* A long double holds every 64-bit integer. */
static uint64_t clamped(ts_type type, long double value) {
    bool is_signed = ts_types[type].kind == TS_SIGNED;
    long double most = (long double)(UINT64_MAX >> (64 - 8 * ts_types[type].bytes + is_signed));
    if (isnan(value))
        return ts_types[type].bytes == 8 ? UINT64_C(1) << 63 : 0;
    value = fminl(fmaxl(value, is_signed ? -most - 1 : 0), most);
    return is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
}

uint64_t ts_convert_lane(const ts_instruction *instruction, const uint64_t *sources) {
    ts_type to = ts_types[instruction->types[0]].element,
            from = ts_types[instruction->types[1]].element;
    if (!ts_is_float(from)) {
        uint64_t bits = ts_extend(from, sources[0]);
        long double value =
            ts_types[from].kind == TS_SIGNED ? (long double)(int64_t)bits : (long double)bits;
        return ts_is_float(to)
                   ? finish(instruction, to, to == TS_TYPE_F32 ? (float)value : (double)value)
               : HAS(SAT) ? clamped(to, value)
                          : ts_extend(to, bits);
    }
    double first = rounded(instruction, ts_real_value(from, sources[0]));
    if (!ts_is_float(to))
        return clamped(to, first);
    if (to == instruction->types[0])
        return finish(instruction, to, first);
    /* Of two sources the first goes to the high half. Of one that is a pair, the low stays low. */
    bool is_pair = from != instruction->types[1];
    double second =
        ts_real_value(from, is_pair ? sources[0] >> 8 * ts_types[from].bytes : sources[1]);
    return finish(instruction, to, is_pair ? first : second) |
           finish(instruction, to, is_pair ? second : first) << 8 * ts_types[to].bytes;
}
