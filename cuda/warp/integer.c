/* One lane of an instruction on integers or bits, of any size. */
#include "warp/warp.h"

__extension__ typedef __int128 wide_integer;
__extension__ typedef unsigned __int128 wide_bits;

#define HAS(word) ts_has_word(instruction, TS_WORD_##word)

static uint64_t low_bits(unsigned count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static wide_integer value_of(ts_type type, uint64_t bits) {
    bits = ts_extend(type, bits);
    return ts_types[type].kind == TS_SIGNED ? (wide_integer)(int64_t)bits : (wide_integer)bits;
}

static uint64_t saturated(const ts_instruction *instruction, wide_integer value) {
    return (uint64_t)(HAS(SAT) ? TS_MAX(TS_MIN(value, INT32_MAX), INT32_MIN) : value);
}

/* PTX's carry is a borrow after a subtraction. */
static uint64_t add(const ts_instruction *instruction, ts_type type, uint64_t a, uint64_t b,
                    uint32_t *carry) {
    ts_opcode opcode = instruction->opcode;
    unsigned bits = 8 * (unsigned)ts_types[type].bytes;
    bool subtracts = opcode == TS_PTX_SUB || opcode == TS_PTX_SUBC;
    wide_integer in =
        opcode == TS_PTX_ADDC || opcode == TS_PTX_SUBC || opcode == TS_PTX_MADC ? *carry : 0;
    if (HAS(SAT))
        return saturated(instruction, value_of(type, a) + (subtracts ? -1 : 1) * value_of(type, b));
    wide_integer sum = (wide_integer)(a & low_bits(bits)) +
                       (subtracts ? -1 : 1) * ((wide_integer)(b & low_bits(bits)) + in);
    if (HAS(CC))
        *carry = (uint32_t)(sum >> bits) & 1;
    return (uint64_t)sum;
}

static uint64_t multiply(const ts_instruction *instruction, ts_type type, uint64_t a, uint64_t b) {
    int shift = 8 * ts_types[type].bytes;
    if (instruction->opcode == TS_PTX_MUL24 || instruction->opcode == TS_PTX_MAD24) {
        a = (uint64_t)(value_of(type, a << 8) / 256);
        b = (uint64_t)(value_of(type, b << 8) / 256);
        shift = 16;
    }
    return (uint64_t)((wide_bits)value_of(type, a) * (wide_bits)value_of(type, b) >>
                      (HAS(HI) ? shift : 0));
}

static uint64_t dot_product(const ts_instruction *instruction, const uint64_t *sources) {
    bool is_of_halves = instruction->opcode == TS_PTX_DP2A,
         is_signed = instruction->types[0] == TS_TYPE_S32;
    ts_type left = is_of_halves ? (is_signed ? TS_TYPE_S16 : TS_TYPE_U16)
                   : is_signed  ? TS_TYPE_S8
                                : TS_TYPE_U8,
            right = instruction->types[1] == TS_TYPE_S32 ? TS_TYPE_S8 : TS_TYPE_U8;
    uint64_t sum = sources[2];
    for (int i = 0; i < 4 >> is_of_halves; i++)
        sum += ts_extend(left, sources[0] >> (8 * i << is_of_halves)) *
               ts_extend(right, sources[1] >> (8 * i + 16 * HAS(HI)));
    return sum;
}

/* Of each byte, or their sum. */
static uint64_t distances(const ts_instruction *instruction, const uint64_t *sources) {
    uint64_t result = HAS(ADD) ? sources[2] : 0;
    for (int shift = 0; shift < 32; shift += 8) {
        int64_t bytes[2];
        for (int i = 0; i < 2; i++)
            bytes[i] = (int64_t)ts_extend(instruction->types[1 + i] == TS_TYPE_S32 ? TS_TYPE_S8
                                                                                   : TS_TYPE_U8,
                                          sources[i] >> shift);
        uint64_t distance = (uint64_t)(TS_MAX(bytes[0], bytes[1]) - TS_MIN(bytes[0], bytes[1]));
        if (HAS(SAT))
            distance =
                TS_MIN(distance, instruction->types[0] == TS_TYPE_S32 ? INT8_MAX : UINT8_MAX);
        result += HAS(ADD) ? distance : (distance & UINT8_MAX) << shift;
    }
    return result;
}

static uint64_t look_up(const uint64_t *sources) {
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (sources[3] >> row & 1)
            result |= (row & 4 ? sources[0] : ~sources[0]) & (row & 2 ? sources[1] : ~sources[1]) &
                      (row & 1 ? sources[2] : ~sources[2]);
    return result;
}

static uint64_t permute(const uint64_t *sources) {
    uint64_t bytes = (uint32_t)sources[0] | sources[1] << 32, result = 0;
    for (int i = 0; i < 4; i++) {
        uint64_t choice = sources[2] >> 4 * i, byte = bytes >> 8 * (choice & 7) & 255;
        result |= (choice & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
    }
    return result;
}

static uint64_t extract(ts_type type, uint64_t a, unsigned position, unsigned length) {
    unsigned bits = 8 * (unsigned)ts_types[type].bytes,
             kept = position < bits ? TS_MIN(length, bits - position) : 0;
    bool is_negative = ts_types[type].kind == TS_SIGNED && length &&
                       a >> TS_MIN(position + length - 1, bits - 1) & 1;
    return (kept ? a >> position & low_bits(kept) : 0) | (is_negative ? ~low_bits(kept) : 0);
}

static uint64_t find_nth_set(uint32_t mask, uint32_t base, int32_t offset) {
    if (!offset)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    int step = offset > 0 ? 1 : -1;
    for (uint32_t at = base; at < 32; at += (uint32_t)step)
        if (mask >> at & 1 && !(offset -= step))
            return at;
    return UINT32_MAX;
}

static uint64_t count_bits(const ts_instruction *instruction, ts_type type, uint64_t a) {
    unsigned bits = 8 * (unsigned)ts_types[type].bytes;
    uint64_t reversed = 0;
    if (instruction->opcode == TS_PTX_BFIND && ts_types[type].kind == TS_SIGNED && (int64_t)a < 0)
        a = ~a;
    unsigned length = a ? 64 - (unsigned)__builtin_clzll(a) : 0;
    switch (instruction->opcode) {
    case TS_PTX_POPC:
        return (uint64_t)__builtin_popcountll(a);
    case TS_PTX_CLZ:
        return bits - length;
    case TS_PTX_BFIND:
        return length && HAS(SHIFTAMT) ? bits - length : length - 1;
    default:
        for (unsigned i = 0; i < bits; i++)
            reversed |= (a >> i & 1) << (bits - 1 - i);
        return reversed;
    }
}

static uint64_t move_bits(const ts_instruction *instruction, ts_type type,
                          const uint64_t *sources) {
    uint64_t a = ts_extend(type, sources[0]);
    uint32_t b = (uint32_t)sources[1], c = (uint32_t)sources[2];
#define BOUNDED(amount) (HAS(CLAMP) ? TS_MIN((uint32_t)(amount), 32) : (uint32_t)(amount)&31)
    switch (instruction->opcode) {
    case TS_PTX_SHL:
        return b < 64 ? a << b : 0;
    case TS_PTX_SHR:
        return (uint64_t)(value_of(type, a) >> TS_MIN(b, 64));
    case TS_PTX_SHF:
        a = (uint32_t)a | (uint64_t)b << 32;
        return HAS(LEFT) ? a << BOUNDED(c) >> 32 : a >> BOUNDED(c);
    case TS_PTX_BFE:
        return extract(type, a, b & 255, c & 255);
    case TS_PTX_BFI: {
        uint64_t field = (c & 255) < 64 ? low_bits(sources[3] & 255) << (c & 255) : 0;
        return (sources[1] & ~field) | (a << (c & 63) & field);
    }
    case TS_PTX_BMSK:
        return low_bits(BOUNDED(b)) << BOUNDED(a);
    case TS_PTX_SZEXT:
        return extract(type, a, 0, BOUNDED(b));
    case TS_PTX_FNS:
        return find_nth_set((uint32_t)a, b, (int32_t)c);
    case TS_PTX_PRMT:
        return permute(sources);
    default:
        return count_bits(instruction, type, a);
    }
#undef BOUNDED
}

static uint64_t one_element(const ts_instruction *instruction, ts_type type,
                            const uint64_t *sources, uint32_t *carry) {
    wide_integer a = value_of(type, sources[0]), b = value_of(type, sources[1]);
    switch (instruction->opcode) {
    case TS_PTX_ADD:
    case TS_PTX_ADDC:
    case TS_PTX_SUB:
    case TS_PTX_SUBC:
        return add(instruction, type, sources[0], sources[1], carry);
    case TS_PTX_MUL:
    case TS_PTX_MUL24:
        return multiply(instruction, type, sources[0], sources[1]);
    case TS_PTX_MAD:
    case TS_PTX_MADC:
    case TS_PTX_MAD24:
        return add(instruction, HAS(WIDE) ? TS_TYPE_U64 : type,
                   multiply(instruction, type, sources[0], sources[1]), sources[2], carry);
    case TS_PTX_DIV:
        return b ? (uint64_t)(a / b) : UINT64_MAX;
    case TS_PTX_REM:
        return b ? (uint64_t)(a % b) : UINT64_MAX;
    case TS_PTX_ABS:
        return (uint64_t)(a < 0 ? -a : a);
    case TS_PTX_NEG:
        return (uint64_t)-a;
    case TS_PTX_MIN:
    case TS_PTX_MAX:
        a = (a < b) == (instruction->opcode == TS_PTX_MIN) ? a : b;
        return HAS(RELU) && a < 0 ? 0 : (uint64_t)a;
    case TS_PTX_SAD:
        return sources[2] + (uint64_t)(a < b ? b - a : a - b);
    case TS_PTX_VABSDIFF4:
        return distances(instruction, sources);
    case TS_PTX_DP4A:
    case TS_PTX_DP2A:
        return dot_product(instruction, sources);
    case TS_PTX_AND:
        return sources[0] & sources[1];
    case TS_PTX_OR:
        return sources[0] | sources[1];
    case TS_PTX_XOR:
        return sources[0] ^ sources[1];
    case TS_PTX_NOT:
        return ~sources[0];
    case TS_PTX_CNOT:
        return !a;
    case TS_PTX_LOP3:
        return look_up(sources);
    default:
        return move_bits(instruction, type, sources);
    }
}

uint64_t ts_integer_lane(const ts_instruction *instruction, const uint64_t *sources,
                         uint32_t *carry) {
    ts_type type = ts_types[instruction->types[0]].element;
    uint64_t result = one_element(instruction, type, sources, carry);
    if (type == instruction->types[0])
        return result;
    const uint64_t upper[] = {sources[0] >> 16, sources[1] >> 16, sources[2] >> 16, 0};
    return (result & UINT16_MAX) | one_element(instruction, type, upper, carry) << 16;
}
