/* The instructions that have no handler for all lanes at once, run lane by lane. */
#include "warp/warp.h"

#include <math.h>

#define HAS(word) ts_has_word(instruction, TS_WORD_##word)

enum { MOST_SOURCES = 4 };

#define FOR_EACH_LANE(name, ...)                                                                   \
    static void name(ts_warp *warp, const ts_instruction *instruction) {                           \
        int count = TS_MIN(ts_source_count(instruction), MOST_SOURCES);                            \
        TS_EACH_LANE(lane, warp->lanes) {                                                          \
            uint64_t sources[MOST_SOURCES] = {0};                                                  \
            for (int i = 0; i < count; i++)                                                        \
                sources[i] = ts_lane_value(warp, ts_source_of(instruction, i), lane);              \
            ts_set_lane(warp, instruction->operands, lane, __VA_ARGS__);                           \
        }                                                                                          \
    }

unsigned ts_true_outcomes(const ts_instruction *instruction) {
    bool unordered =
             HAS(EQU) || HAS(NEU) || HAS(LTU) || HAS(LEU) || HAS(GTU) || HAS(GEU) || HAS(UNORDERED),
         differs = HAS(NE) || HAS(NEU) || HAS(NUM), at_most = HAS(LE) || HAS(LS) || HAS(LEU),
         at_least = HAS(GE) || HAS(HS) || HAS(GEU);
    return (differs || at_most || HAS(LT) || HAS(LO) || HAS(LTU) ? TS_IS_LESS : 0) |
           (at_most || at_least || HAS(EQ) || HAS(EQU) || HAS(NUM) ? TS_IS_EQUAL : 0) |
           (differs || at_least || HAS(GT) || HAS(HI) || HAS(GTU) ? TS_IS_GREATER : 0) |
           (unordered ? TS_IS_UNORDERED : 0);
}

static unsigned outcome_of(ts_type type, uint64_t a, uint64_t b) {
    if (ts_is_float(type)) {
        double x = ts_real_value(type, a), y = ts_real_value(type, b);
        return x < y ? TS_IS_LESS : x == y ? TS_IS_EQUAL : x > y ? TS_IS_GREATER : TS_IS_UNORDERED;
    }
    uint64_t bias = ts_types[type].kind == TS_SIGNED ? UINT64_C(1) << 63 : 0;
    a = ts_extend(type, a) ^ bias;
    b = ts_extend(type, b) ^ bias;
    return a < b ? TS_IS_LESS : a == b ? TS_IS_EQUAL : TS_IS_GREATER;
}

/* The first answer is of the low element. The second is of the high one, or else its opposite. */
static bool answer(const ts_instruction *instruction, ts_type pair, const uint64_t *sources,
                   int which) {
    ts_type type = ts_types[pair].element;
    int shift = type == pair ? 0 : 16 * which;
    bool holds = (bool)(outcome_of(type, sources[0] >> shift, sources[1] >> shift) &
                        instruction->outcomes) != (which && !shift),
         other = (bool)(uint32_t)sources[2] != instruction->negates_last;
    return HAS(AND) ? holds && other : HAS(OR) ? holds || other : HAS(XOR) ? holds != other : holds;
}

static uint64_t set_predicates(const ts_warp *warp, const ts_instruction *instruction,
                               const uint64_t *sources, uint32_t lane) {
    if (instruction->results > 1)
        ts_set_lane(warp, &instruction->operands[1], lane,
                    -(uint64_t)answer(instruction, instruction->types[0], sources, 1));
    return -(uint64_t)answer(instruction, instruction->types[0], sources, 0);
}

static uint64_t set_value(const ts_instruction *instruction, const uint64_t *sources) {
    ts_type to = ts_types[instruction->types[0]].element, from = instruction->types[1];
    uint64_t yes = ts_is_float(to) ? ts_real_bits(to, 1) : UINT64_MAX,
             low = answer(instruction, from, sources, 0) ? yes : 0;
    return ts_types[from].element == from
               ? low
               : (low & UINT16_MAX) | (answer(instruction, from, sources, 1) ? yes << 16 : 0);
}

/* One source into several results, or several into one. */
static uint64_t repack(const ts_warp *warp, const ts_instruction *instruction,
                       const uint64_t *sources, uint32_t lane) {
    int parts = TS_MAX(instruction->results, ts_source_count(instruction)),
        bits = 8 * ts_type_bytes(instruction) / parts;
    uint64_t packed = 0;
    for (int i = 1; i < instruction->results; i++)
        ts_set_lane(warp, &instruction->operands[i], lane, sources[0] >> i * bits);
    for (int i = 0; i < ts_source_count(instruction); i++)
        packed |= (bits < 64 ? sources[i] & ((UINT64_C(1) << bits) - 1) : sources[i]) << i * bits;
    return packed;
}

static uint64_t window_of(ts_address_space space) {
    return (uint64_t)(space == TS_SPACE_SHARED  ? TS_SHARED_WINDOW
                      : space == TS_SPACE_LOCAL ? TS_LOCAL_WINDOW
                                                : 0)
           << 32;
}

static uint64_t change_space(const ts_instruction *instruction, uint64_t address) {
    uint64_t window = window_of(instruction->space);
    address += (uint64_t)instruction->offsets[0];
    return !window ? address : (uint32_t)address | (HAS(TO) ? 0 : window);
}

static bool is_in_space(const ts_instruction *instruction, uint64_t address) {
    uint64_t window = address >> 32 << 32;
    return instruction->space == TS_SPACE_GLOBAL
               ? window != window_of(TS_SPACE_SHARED) && window != window_of(TS_SPACE_LOCAL)
               : window && window == window_of(instruction->space);
}

FOR_EACH_LANE(on_integers,
              ts_integer_lane(instruction, sources, &warp->specials[TS_SPECIAL_CARRY].lane[lane]))
FOR_EACH_LANE(on_reals, ts_real_lane(instruction, sources))
FOR_EACH_LANE(convert, ts_convert_lane(instruction, sources))
FOR_EACH_LANE(compare, set_predicates(warp, instruction, sources, lane))
FOR_EACH_LANE(compare_for_value, set_value(instruction, sources))
FOR_EACH_LANE(choose, sources[(bool)(uint32_t)sources[2] == instruction->negates_last])
FOR_EACH_LANE(
    choose_by_sign,
    sources[!(outcome_of(instruction->types[1], sources[2], 0) & (TS_IS_EQUAL | TS_IS_GREATER))])
FOR_EACH_LANE(move, repack(warp, instruction, sources, lane))
FOR_EACH_LANE(convert_address, change_space(instruction, sources[0]))
FOR_EACH_LANE(test_address, -(uint64_t)is_in_space(instruction, sources[0]))

ts_handler *ts_scalar_handler(const ts_instruction *instruction) {
    ts_opcode opcode = instruction->opcode;
    switch (opcode) {
    case TS_PTX_MOV:
        return move;
    case TS_PTX_SETP:
        return compare;
    case TS_PTX_SET:
        return compare_for_value;
    case TS_PTX_SELP:
        return choose;
    case TS_PTX_SLCT:
        return choose_by_sign;
    case TS_PTX_CVT:
        return instruction->types[1] && !instruction->types[2] ? convert : NULL;
    case TS_PTX_CVTA:
        return convert_address;
    case TS_PTX_ISSPACEP:
        return test_address;
    default:
        /* One with two types mixes precisions. */
        if (ts_is_float(instruction->types[0]))
            return instruction->types[1] ? NULL : on_reals;
        return opcode <= TS_PTX_PRMT && opcode != TS_PTX_FMA && instruction->results == 1
                   ? on_integers
                   : NULL;
    }
}
