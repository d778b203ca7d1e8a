/* The common instructions, each as one loop over all 32 lanes that the compiler turns into vector
 * instructions. A lane that is not enabled computes on whatever it holds, and its result is
 * dropped, so nothing here may trap. */
#include "warp/warp.h"

#include <math.h>

#define HAS(word) ts_has_word(instruction, TS_WORD_##word)

/* What an expression can use: its sources as they are, signed, as floats, and as 64 bits. */
#define A a[l]
#define B b[l]
#define C c[l]
#define SIGNED(x) ((int32_t)(x))
#define REAL(x) ts_as_f32(x)
#define HIGH(x) (&(x))[TS_LANES]
#define LONG(x) ((x) | (uint64_t)HIGH(x) << 32)
#define DOUBLE(x) ts_as_f64(LONG(x))
#define MASK(condition) ((condition) ? UINT32_MAX : 0)

#define SOURCES                                                                                    \
    const ts_operand *operands = instruction->operands;                                            \
    __attribute__((unused)) const uint32_t *a = ts_lanes_at(warp, &operands[1]),                   \
                                           *b = ts_lanes_at(warp, &operands[2]),                   \
                                           *c = ts_lanes_at(warp, &operands[3])

#define NARROW(name, expression)                                                                   \
    static void name(ts_warp *warp, const ts_instruction *instruction) {                           \
        SOURCES;                                                                                   \
        ts_plane result;                                                                           \
        TS_ALL_LANES(l)                                                                            \
            result.lane[l] = (uint32_t)(expression);                                               \
        ts_put(warp, ts_lanes_at(warp, operands), &result);                                        \
    }

#define HALVES(name, statement)                                                                    \
    static void name(ts_warp *warp, const ts_instruction *instruction) {                           \
        SOURCES;                                                                                   \
        ts_plane lows, highs;                                                                      \
        TS_ALL_LANES(l) {                                                                          \
            uint32_t low, high;                                                                    \
            statement;                                                                             \
            lows.lane[l] = low;                                                                    \
            highs.lane[l] = high;                                                                  \
        }                                                                                          \
        ts_put(warp, ts_lanes_at(warp, operands), &lows);                                          \
        ts_put(warp, ts_lanes_at(warp, operands) + TS_LANES, &highs);                              \
    }
#define PAIR(name, low_half, high_half) HALVES(name, low = (low_half); high = (high_half))
#define WIDE(name, expression)                                                                     \
    HALVES(name, uint64_t value = (uint64_t)(expression); low = (uint32_t)value;                   \
           high = (uint32_t)(value >> 32))
#define F32(name, expression) NARROW(name, ts_f32_bits(expression))
#define F64(name, expression) WIDE(name, ts_f64_bits(expression))

#define COMPARISON(name, x, y)                                                                     \
    static void name(ts_warp *warp, const ts_instruction *instruction) {                           \
        SOURCES;                                                                                   \
        uint32_t outcomes = instruction->outcomes, if_less = MASK(outcomes & TS_IS_LESS),          \
                 if_equal = MASK(outcomes & TS_IS_EQUAL),                                          \
                 if_greater = MASK(outcomes & TS_IS_GREATER),                                      \
                 otherwise = MASK(outcomes & TS_IS_UNORDERED);                                     \
        ts_plane result;                                                                           \
        TS_ALL_LANES(l)                                                                            \
            result.lane[l] = (x) < (y)    ? if_less                                                \
                             : (x) == (y) ? if_equal                                               \
                             : (x) > (y)  ? if_greater                                             \
                                          : otherwise;                                              \
        ts_put(warp, ts_lanes_at(warp, operands), &result);                                        \
    }

/* A double holds these quotients well enough to truncate them. */
TS_INLINE uint32_t signed_quotient(int32_t a, int32_t b) {
    return b == -1 ? -(uint32_t)a : (uint32_t)(int32_t)((double)a / (b && b != -1 ? b : 1));
}
TS_INLINE uint32_t unsigned_quotient(uint32_t a, uint32_t b) {
    return (uint32_t)((double)a / (b ? b : 1));
}
TS_INLINE int32_t truncated(double value) {
    return (int32_t)(value >= INT32_MAX   ? INT32_MAX
                     : value > INT32_MIN  ? value
                     : value <= INT32_MIN ? INT32_MIN
                                          : 0);
}
TS_INLINE uint32_t bf16_bits(uint32_t bits) {
    return (bits & INT32_MAX) > 0x7F800000 ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
/* Of two zeros, the bits of both together give the sign that PTX asks for. */
TS_INLINE uint32_t lesser(uint32_t a, uint32_t b) {
    return REAL(a) == REAL(b) ? a | b : REAL(a) < REAL(b) || isnan(REAL(b)) ? a : b;
}
TS_INLINE uint32_t greater(uint32_t a, uint32_t b) {
    return REAL(a) == REAL(b) ? a & b : REAL(a) > REAL(b) || isnan(REAL(b)) ? a : b;
}

// clang-format off
NARROW(mov_32, A)
NARROW(add_32, A + B)
NARROW(sub_32, A - B)
NARROW(mul_32, A * B)
NARROW(mad_32, A * B + C)
NARROW(mul_hi_u32, (uint64_t)A * B >> 32)
NARROW(mul_hi_s32, (int64_t)SIGNED(A) * SIGNED(B) >> 32)
NARROW(mul_wide_u16, (A & UINT16_MAX) * (B & UINT16_MAX))
NARROW(div_s32, B ? signed_quotient(SIGNED(A), SIGNED(B)) : UINT32_MAX)
NARROW(div_u32, B ? unsigned_quotient(A, B) : UINT32_MAX)
NARROW(rem_s32, B ? A - B * signed_quotient(SIGNED(A), SIGNED(B)) : UINT32_MAX)
NARROW(rem_u32, B ? A - B * unsigned_quotient(A, B) : UINT32_MAX)
NARROW(neg_32, -A)
NARROW(min_s32, TS_MIN(SIGNED(A), SIGNED(B)))
NARROW(max_s32, TS_MAX(SIGNED(A), SIGNED(B)))
NARROW(min_u32, TS_MIN(A, B))
NARROW(max_u32, TS_MAX(A, B))
NARROW(and_32, A & B)
NARROW(or_32, A | B)
NARROW(xor_32, A ^ B)
NARROW(not_32, ~A)
NARROW(shl_32, A << (B & 31) & MASK(B < 32))
NARROW(shr_u32, A >> (B & 31) & MASK(B < 32))
NARROW(shr_u16, (A & UINT16_MAX) >> TS_MIN(B, 16))
NARROW(shr_s32, SIGNED(A) >> TS_MIN(B, 31))
NARROW(shf_left, B << (C & 31) | A >> 1 >> (~C & 31))
NARROW(selp_32, B ^ ((A ^ B) & MASK(C)))
NARROW(from_u16, A & UINT16_MAX)
NARROW(from_s16, (int16_t)A)
NARROW(neg_f32, A ^ 0x80000000)
NARROW(abs_f32, A & INT32_MAX)
NARROW(min_f32, lesser(A, B))
NARROW(max_f32, greater(A, B))
NARROW(s32_from_f32, truncated(REAL(A)))
NARROW(s32_from_f64, truncated(DOUBLE(A)))
NARROW(f32_from_bf16, A << 16)
NARROW(bf16_from_f32, bf16_bits(A))
NARROW(bf16x2_from_f32, bf16_bits(A) << 16 | bf16_bits(B))
F32(add_f32, REAL(A) + REAL(B))
F32(sub_f32, REAL(A) - REAL(B))
F32(mul_f32, REAL(A) * REAL(B))
F32(fma_f32, fmaf(REAL(A), REAL(B), REAL(C)))
F32(div_f32, REAL(A) / REAL(B))
F32(rcp_f32, 1 / REAL(A))
F32(sqrt_f32, sqrtf(REAL(A)))
F32(rsqrt_f32, 1 / sqrtf(REAL(A)))
F32(ex2_f32, exp2f(REAL(A)))
F32(f32_from_s32, (float)SIGNED(A))
F32(f32_from_u32, (float)(double)A)
F32(f32_from_f16, ts_f16_value(A))
F32(f32_from_f64, (float)DOUBLE(A))
PAIR(mov_64, A, HIGH(A))
PAIR(pack_64, A, B)
PAIR(add_64, A + B, HIGH(A) + HIGH(B) + (low < A))
PAIR(sub_64, A - B, HIGH(A) - HIGH(B) - (A < B))
PAIR(and_64, A & B, HIGH(A) & HIGH(B))
PAIR(or_64, A | B, HIGH(A) | HIGH(B))
PAIR(xor_64, A ^ B, HIGH(A) ^ HIGH(B))
PAIR(selp_64, B ^ ((A ^ B) & MASK(C)), HIGH(B) ^ ((HIGH(A) ^ HIGH(B)) & MASK(C)))
PAIR(from_u32, A, 0)
PAIR(from_s32, A, MASK(SIGNED(A) < 0))
PAIR(neg_f64, A, HIGH(A) ^ 0x80000000)
PAIR(abs_f64, A, HIGH(A) & INT32_MAX)
WIDE(mul_64, LONG(A) * LONG(B))
WIDE(mul_wide_u32, (uint64_t)A * B)
WIDE(mul_wide_s32, (int64_t)SIGNED(A) * SIGNED(B))
WIDE(mad_wide_u32, (uint64_t)A * B + LONG(C))
WIDE(mad_wide_s32, (uint64_t)((int64_t)SIGNED(A) * SIGNED(B)) + LONG(C))
WIDE(shl_64, B < 64 ? LONG(A) << (B & 63) : 0)
WIDE(shr_u64, B < 64 ? LONG(A) >> (B & 63) : 0)
WIDE(shr_s64, (int64_t)LONG(A) >> TS_MIN(B, 63))
F64(add_f64, DOUBLE(A) + DOUBLE(B))
F64(sub_f64, DOUBLE(A) - DOUBLE(B))
F64(mul_f64, DOUBLE(A) * DOUBLE(B))
F64(fma_f64, fma(DOUBLE(A), DOUBLE(B), DOUBLE(C)))
F64(div_f64, DOUBLE(A) / DOUBLE(B))
F64(f64_from_s32, (double)SIGNED(A))
F64(f64_from_f32, (double)REAL(A))
COMPARISON(setp_u16, (A & UINT16_MAX), (B & UINT16_MAX))
COMPARISON(setp_s16, (int16_t)A, (int16_t)B)
COMPARISON(setp_u32, A, B)
COMPARISON(setp_s32, SIGNED(A), SIGNED(B))
COMPARISON(setp_u64, LONG(A), LONG(B))
COMPARISON(setp_s64, (int64_t)LONG(A), (int64_t)LONG(B))
COMPARISON(setp_f32, REAL(A), REAL(B))
COMPARISON(setp_f64, DOUBLE(A), DOUBLE(B))

/* Sets of types. */
#define T(name) (1U << TS_TYPE_##name)
#define ANY_U16 (T(B16) | T(U16))
#define ANY_U32 (T(B32) | T(U32))
#define ANY_U64 (T(B64) | T(U64))
#define INT_32 (ANY_U16 | T(S16) | ANY_U32 | T(S32)) /* whose low bits do not depend on higher ones */
#define INT_64 (ANY_U64 | T(S64))
#define BITS_32 (INT_32 | T(PRED) | T(F32) | T(F16) | T(BF16))
#define ANY TS_WORDS

static const struct row {
    ts_opcode opcode;
    ts_word word; /* that it must have */
    uint32_t types, second_types;
    bool is_wide; /* its result */
    ts_handler *run;
} rows[] = {
#define ROW(opcode, word, types, is_wide, run) {TS_PTX_##opcode, word, types, T(NONE), is_wide, run}
#define CVT(word, to, from, is_wide, run) {TS_PTX_CVT, word, to, from, is_wide, run}
    ROW(MOV, ANY, BITS_32, 0, mov_32), ROW(MOV, ANY, INT_64 | T(F64), 1, mov_64),
    ROW(ADD, ANY, INT_32, 0, add_32), ROW(ADD, ANY, INT_64, 1, add_64),
    ROW(ADD, ANY, T(F32), 0, add_f32), ROW(ADD, ANY, T(F64), 1, add_f64),
    ROW(SUB, ANY, INT_32, 0, sub_32), ROW(SUB, ANY, INT_64, 1, sub_64),
    ROW(SUB, ANY, T(F32), 0, sub_f32), ROW(SUB, ANY, T(F64), 1, sub_f64),
    ROW(MUL, TS_WORD_LO, INT_32, 0, mul_32), ROW(MUL, TS_WORD_LO, INT_64, 1, mul_64),
    ROW(MUL, TS_WORD_HI, T(U32), 0, mul_hi_u32), ROW(MUL, TS_WORD_HI, T(S32), 0, mul_hi_s32),
    ROW(MUL, TS_WORD_WIDE, T(U32), 1, mul_wide_u32), ROW(MUL, TS_WORD_WIDE, T(S32), 1, mul_wide_s32),
    ROW(MUL, TS_WORD_WIDE, T(U16), 0, mul_wide_u16),
    ROW(MUL, ANY, T(F32), 0, mul_f32), ROW(MUL, ANY, T(F64), 1, mul_f64),
    ROW(MAD, TS_WORD_LO, INT_32, 0, mad_32),
    ROW(MAD, TS_WORD_WIDE, T(U32), 1, mad_wide_u32), ROW(MAD, TS_WORD_WIDE, T(S32), 1, mad_wide_s32),
    ROW(FMA, ANY, T(F32), 0, fma_f32), ROW(FMA, ANY, T(F64), 1, fma_f64),
    ROW(DIV, ANY, T(S32), 0, div_s32), ROW(DIV, ANY, T(U32), 0, div_u32),
    ROW(DIV, ANY, T(F32), 0, div_f32), ROW(DIV, ANY, T(F64), 1, div_f64),
    ROW(REM, ANY, T(S32), 0, rem_s32), ROW(REM, ANY, T(U32), 0, rem_u32),
    ROW(NEG, ANY, INT_32, 0, neg_32), ROW(NEG, ANY, T(F32), 0, neg_f32), ROW(NEG, ANY, T(F64), 1, neg_f64),
    ROW(ABS, ANY, T(F32), 0, abs_f32), ROW(ABS, ANY, T(F64), 1, abs_f64),
    ROW(MIN, ANY, T(S32), 0, min_s32), ROW(MIN, ANY, T(U32), 0, min_u32), ROW(MIN, ANY, T(F32), 0, min_f32),
    ROW(MAX, ANY, T(S32), 0, max_s32), ROW(MAX, ANY, T(U32), 0, max_u32), ROW(MAX, ANY, T(F32), 0, max_f32),
    ROW(AND, ANY, BITS_32, 0, and_32), ROW(AND, ANY, INT_64, 1, and_64),
    ROW(OR, ANY, BITS_32, 0, or_32), ROW(OR, ANY, INT_64, 1, or_64),
    ROW(XOR, ANY, BITS_32, 0, xor_32), ROW(XOR, ANY, INT_64, 1, xor_64), ROW(NOT, ANY, BITS_32, 0, not_32),
    ROW(SHL, ANY, INT_32, 0, shl_32), ROW(SHL, ANY, INT_64, 1, shl_64),
    ROW(SHR, ANY, ANY_U32, 0, shr_u32), ROW(SHR, ANY, T(S32), 0, shr_s32), ROW(SHR, ANY, ANY_U16, 0, shr_u16),
    ROW(SHR, ANY, ANY_U64, 1, shr_u64), ROW(SHR, ANY, T(S64), 1, shr_s64),
    ROW(SHF, TS_WORD_LEFT, T(B32), 0, shf_left),
    ROW(RCP, ANY, T(F32), 0, rcp_f32), ROW(SQRT, ANY, T(F32), 0, sqrt_f32),
    ROW(RSQRT, ANY, T(F32), 0, rsqrt_f32), ROW(EX2, ANY, T(F32), 0, ex2_f32),
    ROW(SELP, ANY, BITS_32, 0, selp_32), ROW(SELP, ANY, INT_64 | T(F64), 1, selp_64),
    ROW(SETP, ANY, ANY_U16, 0, setp_u16), ROW(SETP, ANY, T(S16), 0, setp_s16),
    ROW(SETP, ANY, ANY_U32, 0, setp_u32), ROW(SETP, ANY, T(S32), 0, setp_s32),
    ROW(SETP, ANY, ANY_U64, 0, setp_u64), ROW(SETP, ANY, T(S64), 0, setp_s64),
    ROW(SETP, ANY, T(F32), 0, setp_f32), ROW(SETP, ANY, T(F64), 0, setp_f64),
    CVT(ANY, T(U32) | T(S32), INT_64 | T(U32) | T(S32), 0, mov_32),
    CVT(ANY, T(U16), INT_32 | INT_64, 0, from_u16), CVT(ANY, T(U32) | T(S32), T(U16), 0, from_u16),
    CVT(ANY, T(U32) | T(S32), T(S16), 0, from_s16),
    CVT(ANY, INT_64, T(U32), 1, from_u32), CVT(ANY, INT_64, T(S32), 1, from_s32),
    CVT(TS_WORD_RZI, T(S32), T(F32), 0, s32_from_f32), CVT(TS_WORD_RZI, T(S32), T(F64), 0, s32_from_f64),
    CVT(ANY, T(F32), T(S32), 0, f32_from_s32), CVT(ANY, T(F32), T(U32), 0, f32_from_u32),
    CVT(ANY, T(F32), T(F16), 0, f32_from_f16), CVT(ANY, T(F32), T(BF16), 0, f32_from_bf16),
    CVT(ANY, T(F32), T(F64), 0, f32_from_f64), CVT(TS_WORD_SAT, T(F32), T(F32), 0, mov_32),
    CVT(ANY, T(F64), T(S32), 1, f64_from_s32), CVT(ANY, T(F64), T(F32), 1, f64_from_f32),
    CVT(TS_WORD_RN, T(BF16), T(F32), 0, bf16_from_f32), CVT(TS_WORD_RN, T(BF16X2), T(F32), 0, bf16x2_from_f32)};
// clang-format on
_Static_assert(TS_TYPES <= 32, "a set of types is 32 bits");

/* Whether it asks for nothing that the loops above leave out. prepare.c clamps an f32 afterwards.
 */
static bool is_plain(const ts_instruction *instruction) {
    ts_opcode opcode = instruction->opcode;
    bool has_third = ts_source_count(instruction) > 2 &&
                     (opcode == TS_PTX_SETP || opcode == TS_PTX_MIN || opcode == TS_PTX_MAX),
         rounds_to_whole =
             HAS(RNI) || HAS(RMI) || HAS(RPI) || (HAS(RZI) && ts_is_float(instruction->types[0]));
    return instruction->results == 1 && !instruction->negates_last && !has_third &&
           !rounds_to_whole && !HAS(CC) && !HAS(RELU) && !HAS(NAN) && !HAS(CLAMP) &&
           !HAS(SATFINITE) && (!HAS(SAT) || instruction->types[0] == TS_TYPE_F32);
}

ts_handler *ts_common_handler(const ts_instruction *instruction) {
    if (!is_plain(instruction))
        return NULL;
    bool is_wide = instruction->operands->is_wide;
    if (instruction->opcode == TS_PTX_MOV && ts_source_count(instruction) > 1)
        return is_wide && ts_source_count(instruction) == 2 ? pack_64 : NULL;
    if (instruction->opcode == TS_PTX_CVTA)
        return is_wide && instruction->space == TS_SPACE_GLOBAL && !instruction->offsets[0] ? mov_64
                                                                                            : NULL;
    for (const struct row *row = rows; row < rows + TS_COUNT(rows); row++)
        if (row->opcode == instruction->opcode && row->is_wide == is_wide &&
            row->types >> instruction->types[0] & 1 &&
            row->second_types >> instruction->types[1] & 1 &&
            (row->word == ANY || ts_has_word(instruction, row->word)))
            return row->run;
    return NULL;
}
