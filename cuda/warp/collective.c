/* What a warp's lanes do together: shuffles, votes, matches and reductions. The last source of each
 * names the lanes that take part, and lanes may name different ones. */
#include "warp/warp.h"

static const uint32_t *source(const ts_warp *warp, const ts_instruction *instruction, int index) {
    return ts_lanes_at(warp, ts_source_of(instruction, index));
}

static uint32_t members_of(const ts_warp *warp, const ts_instruction *instruction, uint32_t lane) {
    return source(warp, instruction, ts_source_count(instruction) - 1)[lane] & warp->lanes;
}

/* Since Volta, lanes at two such instructions in different branches can exchange values. Here they
 * do not, so that is noticed: each side then names lanes that are at the other. */
static void check_members(ts_warp *warp, const ts_instruction *instruction) {
    uint32_t lane = (uint32_t)__builtin_ctz(warp->lanes),
             absent = source(warp, instruction, ts_source_count(instruction) - 1)[lane] &
                      warp->live & ~warp->lanes;
    if (absent & warp->lone_lanes && warp->lanes & warp->missed_lanes &&
        instruction != warp->lone_instruction &&
        instruction->opcode == warp->lone_instruction->opcode)
        ts_raise(warp, lane,
                 (ts_cta_fault){.kind = TS_SPLIT_COLLECTIVE, .instruction = instruction});
    warp->lone_instruction = instruction;
    warp->lone_lanes = warp->lanes;
    warp->missed_lanes = absent;
}

static void put_results(ts_warp *warp, const ts_instruction *instruction, const ts_plane *results) {
    check_members(warp, instruction);
    for (int i = 0; i < TS_MIN(instruction->results, 2); i++)
        ts_put(warp, ts_lanes_at(warp, &instruction->operands[i]), &results[i]);
}

static void shuffle(ts_warp *warp, const ts_instruction *instruction) {
    const uint32_t *values = source(warp, instruction, 0), *steps = source(warp, instruction, 1),
                   *bounds = source(warp, instruction, 2);
    bool goes_up = ts_has_word(instruction, TS_WORD_UP),
         goes_down = ts_has_word(instruction, TS_WORD_DOWN),
         crosses = ts_has_word(instruction, TS_WORD_BFLY);
    ts_plane results[2];
    TS_ALL_LANES(l) {
        int step = (int)(steps[l] & 31), segment = (int)(bounds[l] >> 8 & 31),
            edge = (l & segment) | ((int)(bounds[l] & 31) & ~segment),
            from = goes_up     ? l - step
                   : goes_down ? l + step
                   : crosses   ? l ^ step
                               : (l & segment) | (step & ~segment);
        bool is_within = goes_up ? from >= edge : from <= edge;
        results[0].lane[l] = values[is_within ? from : l];
        results[1].lane[l] = -(uint32_t)is_within;
    }
    put_results(warp, instruction, results);
}

static void vote(ts_warp *warp, const ts_instruction *instruction) {
    uint32_t ayes =
        ts_true_lanes(source(warp, instruction, 0)) ^ -(uint32_t)instruction->negates_last;
    ts_plane results[2] = {{{0}}};
    TS_EACH_LANE(lane, warp->lanes) {
        uint32_t members = members_of(warp, instruction, lane), own = ayes & members;
        results->lane[lane] =
            ts_has_word(instruction, TS_WORD_BALLOT) ? own
            : ts_has_word(instruction, TS_WORD_ANY)
                ? -(uint32_t)(own != 0)
                : -(uint32_t)(own == members || (!own && ts_has_word(instruction, TS_WORD_UNI)));
    }
    put_results(warp, instruction, results);
}

static uint64_t value_of(const ts_warp *warp, const ts_instruction *instruction, uint32_t lane) {
    return ts_extend(instruction->types[0],
                     ts_lane_value(warp, ts_source_of(instruction, 0), lane));
}

static void match(ts_warp *warp, const ts_instruction *instruction) {
    ts_plane results[2] = {{{0}}};
    TS_EACH_LANE(lane, warp->lanes) {
        uint32_t members = members_of(warp, instruction, lane), alike = 0;
        TS_ALL_LANES(l)
            alike |= (uint32_t)(value_of(warp, instruction, (uint32_t)l) ==
                                value_of(warp, instruction, lane))
                     << l;
        results[1].lane[lane] = -(uint32_t)((alike & members) == members);
        results[0].lane[lane] =
            members & (ts_has_word(instruction, TS_WORD_ALL) ? results[1].lane[lane] : alike);
    }
    put_results(warp, instruction, results);
}

static int64_t reduce_over(const ts_warp *warp, const ts_instruction *instruction,
                           uint32_t members) {
    int64_t result = 0;
    TS_EACH_LANE(lane, members) {
        int64_t value = (int64_t)value_of(warp, instruction, lane);
        result = lane == (uint32_t)__builtin_ctz(members) ? value
                 : ts_has_word(instruction, TS_WORD_ADD)  ? result + value
                 : ts_has_word(instruction, TS_WORD_MIN)  ? TS_MIN(result, value)
                 : ts_has_word(instruction, TS_WORD_MAX)  ? TS_MAX(result, value)
                 : ts_has_word(instruction, TS_WORD_AND)  ? result & value
                 : ts_has_word(instruction, TS_WORD_OR)   ? result | value
                                                          : result ^ value;
    }
    return result;
}

static void reduce(ts_warp *warp, const ts_instruction *instruction) {
    ts_plane results[2] = {{{0}}};
    uint32_t members = 0, result = 0;
    TS_EACH_LANE(lane, warp->lanes) {
        if (members != members_of(warp, instruction, lane))
            result = (uint32_t)reduce_over(warp, instruction,
                                           members = members_of(warp, instruction, lane));
        results->lane[lane] = result;
    }
    put_results(warp, instruction, results);
}

static void elect(ts_warp *warp, const ts_instruction *instruction) {
    ts_plane results[2];
    TS_ALL_LANES(l) {
        results[0].lane[l] =
            (uint32_t)__builtin_ctz(members_of(warp, instruction, (uint32_t)l) | 1U << l);
        results[1].lane[l] = -(uint32_t)(results[0].lane[l] == (uint32_t)l);
    }
    put_results(warp, instruction, results);
}

static void give_active_mask(ts_warp *warp, const ts_instruction *instruction) {
    TS_EACH_LANE(lane, warp->lanes)
        ts_set_lane(warp, instruction->operands, lane, warp->lanes);
}

ts_handler *ts_collective_handler(const ts_instruction *instruction) {
    switch (instruction->opcode) {
    case TS_PTX_SHFL:
        return shuffle;
    case TS_PTX_VOTE:
        return vote;
    case TS_PTX_MATCH:
        return match;
    case TS_PTX_REDUX:
        return ts_is_float(instruction->types[0]) || ts_type_bytes(instruction) != 4 ? NULL
                                                                                     : reduce;
    case TS_PTX_ELECT:
        return elect;
    default:
        return give_active_mask;
    }
}
