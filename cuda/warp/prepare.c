/* Giving each instruction its handler, once, before its function first runs. */
#include "warp/warp.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#define HAS(word) ts_has_word(instruction, TS_WORD_##word)

static int rounding_of(const ts_instruction *instruction) {
    return HAS(RZ) ? FE_TOWARDZERO : HAS(RM) ? FE_DOWNWARD : HAS(RP) ? FE_UPWARD : FE_TONEAREST;
}

static bool clamps(const ts_instruction *instruction) {
    return instruction->types[0] == TS_TYPE_F32 && (HAS(SAT) || HAS(FTZ)) &&
           (instruction->opcode < TS_PTX_TESTP || instruction->opcode == TS_PTX_CVT);
}

/* A subnormal source is taken as it is, where a GPU would flush it too. */
static void round_and_clamp(ts_warp *warp, const ts_instruction *instruction) {
    int rounding = rounding_of(instruction);
    if (rounding != FE_TONEAREST)
        fesetround(rounding);
    instruction->core(warp, instruction);
    if (rounding != FE_TONEAREST)
        fesetround(FE_TONEAREST);
    if (!clamps(instruction))
        return;
    uint32_t *bits = ts_lanes_at(warp, instruction->operands);
    float least = HAS(FTZ) ? FLT_MIN : 0;
    ts_plane result;
    TS_ALL_LANES(l)
        result.lane[l] = fabsf(ts_as_f32(bits[l])) < least ? bits[l] & 0x80000000 : bits[l];
    if (HAS(SAT))
        TS_ALL_LANES(l)
            result.lane[l] =
                ts_as_f32(result.lane[l]) > 0 ? TS_MIN(result.lane[l], ts_f32_bits(1)) : 0;
    ts_put(warp, bits, &result);
}

/* The usual steps of an exact division need a dividend that is not 0, or nearly so. */
static void divide(ts_warp *warp, const ts_instruction *instruction) {
    bool is_wide = instruction->types[0] == TS_TYPE_F64;
    const uint32_t *high = ts_lanes_at(warp, ts_source_of(instruction, 0)) + is_wide * TS_LANES;
    ts_plane is_tiny;
    TS_ALL_LANES(l)
        is_tiny.lane[l] = (high[l] & INT32_MAX) < 0x03600000;
    uint32_t lanes = ts_true_lanes(is_tiny.lane) & warp->lanes;
    warp->tally->slow_warps += lanes != 0;
    warp->tally->slow_lanes += __builtin_popcount(lanes);
    instruction->core(warp, instruction);
}

static void read_clock(ts_warp *warp, const ts_instruction *instruction) {
    TS_ALL_LANES(l) {
        warp->specials[TS_SPECIAL_CLOCK].lane[l] = (uint32_t)warp->clock;
        warp->specials[TS_SPECIAL_CLOCK_HIGH].lane[l] = (uint32_t)(warp->clock >> 32);
    }
    instruction->core(warp, instruction);
}

static void do_nothing(ts_warp *warp, const ts_instruction *instruction) {
    (void)warp;
    (void)instruction;
}

static void fence(ts_warp *warp, const ts_instruction *instruction) {
    (void)warp;
    (void)instruction;
    atomic_thread_fence(memory_order_seq_cst);
}

static bool reads_clock(const ts_instruction *instruction) {
    const ts_operand *source = ts_source_of(instruction, 0);
    size_t plane = source->offset / sizeof(ts_plane);
    return source->bank == TS_IN_SPECIALS &&
           (plane == TS_SPECIAL_CLOCK || plane == TS_SPECIAL_CLOCK_HIGH);
}

static ts_handler *arithmetic_handler(ts_instruction *instruction) {
    instruction->outcomes = ts_true_outcomes(instruction);
    instruction->core = ts_common_handler(instruction);
    if (!instruction->core)
        instruction->core = ts_scalar_handler(instruction);
    if (instruction->core && reads_clock(instruction))
        return read_clock;
    if (instruction->core && ts_is_exact_division(instruction) && !HAS(FTZ))
        return divide;
    return instruction->core && (clamps(instruction) || rounding_of(instruction) != FE_TONEAREST)
               ? round_and_clamp
               : instruction->core;
}

static ts_handler *handler_of(ts_instruction *instruction, const ts_function *function) {
    ts_opcode opcode = instruction->opcode;
    if (opcode == TS_PTX_CP_ASYNC) {
        const ts_operand *size = ts_source_of(instruction, 2);
        uint64_t bytes =
            size->bank == TS_IN_CONSTANTS ? ts_constant_value(function->module, size) : 0;
        instruction->vector = bytes == 4 || bytes == 8 || bytes == 16 ? (int)bytes : 0;
    }
    if (opcode <= TS_PTX_ISSPACEP)
        return arithmetic_handler(instruction);
    if (opcode >= TS_PTX_LD && opcode <= TS_PTX_CP_ASYNC)
        return ts_access_handler(instruction, function);
    if (opcode >= TS_PTX_LDMATRIX && opcode <= TS_PTX_WMMA_MMA)
        return ts_matrix_handler(instruction);
    if (opcode >= TS_PTX_SHFL && opcode <= TS_PTX_ACTIVEMASK)
        return ts_collective_handler(instruction);
    return opcode == TS_PTX_MEMBAR ? fence : do_nothing;
}

const ts_instruction *ts_prepare_kernel(const ts_function *kernel) {
    for (int i = 0; i < kernel->reached_count; i++) {
        ts_function *function = kernel->reached[i];
        for (int at = 0; !function->is_prepared && at < function->instruction_count; at++) {
            ts_instruction *instruction = &function->instructions[at];
            if (!ts_ends_block(instruction->opcode) &&
                !(instruction->run = handler_of(instruction, function)))
                return instruction;
        }
        function->is_prepared = true;
    }
    return NULL;
}
