/* Atomics, lane by lane, with the host's own, since CTAs run on several threads. */
#include "warp/warp.h"

#include <math.h>

static uint64_t combine_reals(const ts_instruction *instruction, uint64_t old, uint64_t value) {
    ts_type type = ts_types[instruction->types[0]].element;
    int bits = 8 * ts_types[type].bytes;
    uint64_t result = 0;
    for (int shift = 0; shift < 8 * ts_type_bytes(instruction); shift += bits) {
        double a = ts_real_value(type, old >> shift), b = ts_real_value(type, value >> shift);
        result |= ts_real_bits(type, ts_has_word(instruction, TS_WORD_MIN)   ? fmin(a, b)
                                     : ts_has_word(instruction, TS_WORD_MAX) ? fmax(a, b)
                                                                             : a + b)
                  << shift;
    }
    return result;
}

static uint64_t combine(const ts_instruction *instruction, uint64_t old, uint64_t value,
                        uint64_t other) {
#define IS(word) ts_has_word(instruction, TS_WORD_##word)
    ts_type type = instruction->types[0];
    if (IS(EXCH))
        return value;
    if (ts_is_float(type))
        return combine_reals(instruction, old, value);
    old = ts_extend(type, old);
    value = ts_extend(type, value);
    bool is_less = ts_types[type].kind == TS_SIGNED ? (int64_t)old < (int64_t)value : old < value;
    return IS(ADD)   ? old + value
           : IS(CAS) ? (old == value ? other : old)
           : IS(MIN) ? (is_less ? old : value)
           : IS(MAX) ? (is_less ? value : old)
           : IS(INC) ? (is_less ? old + 1 : 0)
           : IS(DEC) ? (!old || old > value ? value : old - 1)
           : IS(AND) ? old & value
           : IS(OR)  ? old | value
                     : old ^ value;
#undef IS
}

#define UPDATE(bits)                                                                               \
    static uint64_t update_##bits(const ts_instruction *instruction, void *at, uint64_t value,     \
                                  uint64_t other) {                                                \
        _Atomic uint##bits##_t *cell = at;                                                         \
        uint##bits##_t old = atomic_load(cell);                                                    \
        while (!atomic_compare_exchange_weak(                                                      \
            cell, &old, (uint##bits##_t)combine(instruction, old, value, other)))                  \
            continue;                                                                              \
        return old;                                                                                \
    }
UPDATE(16)
UPDATE(32)
UPDATE(64)

void ts_run_atomic(ts_warp *warp, const ts_instruction *instruction) {
    int bytes = ts_type_bytes(instruction);
    ts_addresses addresses;
    ts_find_addresses(warp, instruction, 0, &addresses);
    addresses.bytes = bytes * instruction->vector;
    addresses.writes = true;
    for (ts_reach reach; ts_next_reach(warp, instruction, &addresses, &reach);)
        TS_EACH_LANE(lane, reach.lanes)
            for (int i = 0; i < instruction->vector; i++) {
                uint64_t old = (bytes == 2   ? update_16
                                : bytes == 4 ? update_32
                                             : update_64)(
                    instruction, reach.base + reach.offsets.lane[lane] + i * bytes,
                    ts_lane_value(warp, ts_source_of(instruction, 1 + i), lane),
                    ts_lane_value(warp, ts_source_of(instruction, 2), lane));
                if (instruction->results)
                    ts_set_lane(warp, &instruction->operands[i], lane, old);
            }
}
