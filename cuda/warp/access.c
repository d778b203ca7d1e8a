/* Loads, stores and cp.async. Each lane's bytes move in one piece, as other threads may rely on. An
 * asynchronous copy is done at once, which no correct kernel can tell. */
#include "warp/direct.h"

enum { WIDEST_BYTES = 32, WORD_BYTES = 4 };

static int access_bytes(const ts_instruction *instruction) {
    return instruction->vector * ts_type_bytes(instruction);
}

TS_INLINE void begin(const ts_warp *warp, const ts_instruction *instruction, int bytes, bool writes,
                     ts_addresses *addresses) {
    ts_find_addresses(warp, instruction, 0, addresses);
    addresses->bytes = bytes;
    addresses->writes = writes;
}

/* The plane of the `word`th 32 bits of a list of operands that are all of the instruction's type.
 */
TS_INLINE uint32_t *word_plane(const ts_warp *warp, const ts_operand *list, int word,
                               bool is_wide) {
    return is_wide ? ts_lanes_at(warp, &list[word / 2]) + word % 2 * TS_LANES
                   : ts_lanes_at(warp, &list[word]);
}

TS_INLINE void take_words(ts_warp *warp, const ts_instruction *instruction, const ts_reach *reach,
                          const int words) {
    bool is_wide = words > 1 && words != instruction->vector;
    ts_plane planes[4];
    if (reach->is_uniform) {
        for (int word = 0; word < words; word++)
            TS_ALL_LANES(l)
                planes[word].lane[l] = ((const uint32_t *)reach->base)[word];
    } else if (words == 1) {
        ts_gather_words(reach, planes);
    } else {
        uint32_t rows[TS_LANES * 4];
        TS_ALL_LANES(l)
            memcpy(&rows[l * words], reach->base + reach->offsets.lane[l],
                   (size_t)words * WORD_BYTES);
        TS_ALL_LANES(l)
            for (int word = 0; word < words; word++)
                planes[word].lane[l] = rows[l * words + word];
    }
    for (int word = 0; word < words; word++)
        ts_put(warp, word_plane(warp, instruction->operands, word, is_wide), &planes[word]);
}

TS_INLINE void load_words(ts_warp *warp, const ts_instruction *instruction, const int words) {
    uint32_t all = warp->lanes;
    ts_addresses addresses;
    begin(warp, instruction, words * WORD_BYTES, false, &addresses);
    for (ts_reach reach; addresses.left && ts_next_reach(warp, instruction, &addresses, &reach);) {
        ts_enable(warp, reach.lanes);
        take_words(warp, instruction, &reach, words);
    }
    ts_enable(warp, all);
}

/* `rows` has each lane's bytes in turn. */
TS_INLINE void put_rows(const ts_reach *reach, const void *rows, const size_t bytes) {
    if (reach->lanes == UINT32_MAX) {
        TS_ALL_LANES(l)
            memcpy(reach->base + reach->offsets.lane[l], (const char *)rows + (size_t)l * bytes,
                   bytes);
    } else {
        TS_EACH_LANE(l, reach->lanes)
            memcpy(reach->base + reach->offsets.lane[l], (const char *)rows + l * bytes, bytes);
    }
}

TS_INLINE void store_words(ts_warp *warp, const ts_instruction *instruction, const int words) {
    bool is_wide = words > 1 && words != instruction->vector;
    const uint32_t *planes[4];
    uint32_t rows[TS_LANES * 4];
    ts_addresses addresses;
    for (int word = 0; word < words; word++)
        planes[word] = word_plane(warp, ts_source_of(instruction, 1), word, is_wide);
    TS_ALL_LANES(l)
        for (int word = 0; word < words; word++)
            rows[l * words + word] = planes[word][l];
    ts_reach reach;
    if (ts_reach_source(warp, instruction, 0, instruction->space, words * WORD_BYTES, true,
                        &reach)) {
        put_rows(&reach, rows, (size_t)words * WORD_BYTES);
        return;
    }
    begin(warp, instruction, words * WORD_BYTES, true, &addresses);
    while (ts_next_reach(warp, instruction, &addresses, &reach))
        put_rows(&reach, rows, (size_t)words * WORD_BYTES);
}

#define BY_WORDS(words)                                                                            \
    __attribute__((noinline)) static void load_parts_##words(ts_warp *warp,                        \
                                                             const ts_instruction *instruction) {  \
        load_words(warp, instruction, words);                                                      \
    }                                                                                              \
    static void load_##words(ts_warp *warp, const ts_instruction *instruction) {                   \
        ts_reach reach;                                                                            \
        if (ts_reach_source(warp, instruction, 0, instruction->space, (words)*WORD_BYTES, false,   \
                            &reach))                                                               \
            take_words(warp, instruction, &reach, words);                                          \
        else                                                                                       \
            load_parts_##words(warp, instruction);                                                 \
    }                                                                                              \
    static void store_##words(ts_warp *warp, const ts_instruction *instruction) {                  \
        store_words(warp, instruction, words);                                                     \
    }
BY_WORDS(1)
BY_WORDS(2)
BY_WORDS(4)

TS_INLINE void copy_bytes(void *to, const void *from, int bytes) {
    if (bytes == 1)
        memcpy(to, from, 1);
    else if (bytes == 2)
        memcpy(to, from, 2);
    else if (bytes == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, (size_t)bytes);
}

static void load_any(ts_warp *warp, const ts_instruction *instruction) {
    int element_bytes = ts_type_bytes(instruction);
    ts_addresses addresses;
    begin(warp, instruction, access_bytes(instruction), false, &addresses);
    for (ts_reach reach; ts_next_reach(warp, instruction, &addresses, &reach);)
        TS_EACH_LANE(lane, reach.lanes) {
            char own[WIDEST_BYTES + sizeof(uint64_t)] = {0};
            copy_bytes(own, reach.base + reach.offsets.lane[lane], reach.bytes);
            for (int i = 0; i < instruction->vector; i++) {
                uint64_t bits;
                memcpy(&bits, own + i * element_bytes, sizeof bits);
                ts_set_lane(warp, &instruction->operands[i], lane,
                            ts_extend(instruction->types[0], bits));
            }
        }
}

static void store_any(ts_warp *warp, const ts_instruction *instruction) {
    int element_bytes = ts_type_bytes(instruction);
    ts_addresses addresses;
    begin(warp, instruction, access_bytes(instruction), true, &addresses);
    for (ts_reach reach; ts_next_reach(warp, instruction, &addresses, &reach);)
        TS_EACH_LANE(lane, reach.lanes) {
            char own[WIDEST_BYTES + sizeof(uint64_t)] = {0};
            for (int i = 0; i < instruction->vector; i++) {
                uint64_t bits = ts_lane_value(warp, ts_source_of(instruction, 1 + i), lane);
                memcpy(own + i * element_bytes, &bits, sizeof bits);
            }
            copy_bytes(reach.base + reach.offsets.lane[lane], own, reach.bytes);
        }
}

/* One of 32 or 64 bits, which is known to lie within the launch's block. */
static void load_param(ts_warp *warp, const ts_instruction *instruction) {
    const uint32_t *words = (const uint32_t *)(warp->cta->run->params + instruction->offsets[0]);
    for (int word = 0; word <= instruction->operands->is_wide; word++) {
        ts_plane plane;
        TS_ALL_LANES(l)
            plane.lane[l] = words[word];
        ts_put(warp, ts_lanes_at(warp, instruction->operands) + word * TS_LANES, &plane);
    }
}

/* Its sources are the two addresses, the size, and perhaps how much of that is not zeros. That may
 * also be a predicate, which says whether all is. */
static void copy_asynchronously(ts_warp *warp, const ts_instruction *instruction) {
    const ts_operand *fourth = ts_source_of(instruction, 3);
    bool is_cut =
        ts_source_count(instruction) > 3 && (fourth->bank != TS_IN_FRAME || !fourth->is_wide);
    uint32_t bytes = (uint32_t)instruction->vector, kept[TS_LANES];
    char rows[TS_LANES][16] = {{0}};
    ts_addresses addresses;
    ts_reach reach;
    ts_find_addresses(warp, instruction, 1, &addresses);
    TS_ALL_LANES(l) {
        uint32_t given = is_cut ? ts_lanes_at(warp, fourth)[l] : bytes;
        kept[l] = is_cut && fourth->is_predicate ? (given ? 0 : bytes) : TS_MIN(given, bytes);
    }
    addresses.left &= ts_true_lanes(kept);
    addresses.space = TS_SPACE_GLOBAL;
    addresses.bytes = (int)bytes;
    addresses.writes = false;
    while (ts_next_reach(warp, instruction, &addresses, &reach))
        TS_EACH_LANE(l, reach.lanes)
            if (kept[l] == sizeof *rows)
                memcpy(rows[l], reach.base + reach.offsets.lane[l], sizeof *rows);
            else
                memcpy(rows[l], reach.base + reach.offsets.lane[l], kept[l]);
    begin(warp, instruction, (int)bytes, true, &addresses);
    addresses.space = TS_SPACE_SHARED;
    while (ts_next_reach(warp, instruction, &addresses, &reach))
        if (bytes == sizeof *rows)
            put_rows(&reach, rows, sizeof *rows);
        else
            TS_EACH_LANE(l, reach.lanes)
                memcpy(reach.base + reach.offsets.lane[l], rows[l], bytes);
}

static bool is_by_words(const ts_instruction *instruction, int bytes) {
    bool fits = ts_type_bytes(instruction) >= WORD_BYTES && bytes <= 16;
    for (int i = 0; i < instruction->results; i++)
        fits &= instruction->operands[i].is_wide == (ts_type_bytes(instruction) == 8);
    return fits;
}

ts_handler *ts_access_handler(const ts_instruction *instruction, const ts_function *function) {
    int bytes = access_bytes(instruction);
    bool loads = instruction->opcode == TS_PTX_LD;
    if (instruction->opcode == TS_PTX_CP_ASYNC)
        return instruction->vector ? copy_asynchronously : NULL;
    if (bytes > WIDEST_BYTES)
        return NULL;
    if (ts_is_atomic(instruction))
        return ts_type_bytes(instruction) > 1 ? ts_run_atomic : NULL;
    if (!is_by_words(instruction, bytes))
        return loads ? load_any : store_any;
    if (ts_reads_param(instruction) && instruction->vector == 1 && instruction->offsets[0] >= 0 &&
        instruction->offsets[0] % WORD_BYTES == 0 &&
        instruction->offsets[0] <= (int64_t)function->param_bytes - bytes)
        return load_param;
    return bytes == 4   ? (loads ? load_1 : store_1)
           : bytes == 8 ? (loads ? load_2 : store_2)
                        : (loads ? load_4 : store_4);
}
