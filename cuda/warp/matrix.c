/* The tensor cores' instructions: mma.sync with ldmatrix, stmatrix and movmatrix, and wmma. A
 * product gathers its operands from the warp's registers into matrices, and deals the result out
 * again. */
#include "warp/warp.h"

#include <math.h>

enum { MOST_ELEMENTS = 512, ROW_BYTES = 16, QUAD = 4, EIGHT = 8 };

typedef enum { LEFT, RIGHT, SUM } role;

/* One operand of a product, in a list of registers. */
typedef struct {
    role role;
    ts_type type;
    int rows, columns;
    int per_register, registers;
    const ts_operand *first;
} fragment;

static fragment fragment_of(const ts_instruction *instruction, role own, ts_type type) {
    const int *shape = instruction->shape;
    fragment made = {own,
                     type,
                     shape[own == RIGHT ? 2 : 0],
                     shape[own == LEFT ? 2 : 1],
                     TS_MAX(4 / TS_MAX(ts_types[type].bytes, 1), 1),
                     0,
                     NULL};
    /* wmma gives an operand in f16 eight registers, whatever its shape. */
    made.registers = instruction->opcode != TS_PTX_MMA && own != SUM && type == TS_TYPE_F16
                         ? EIGHT
                         : made.rows * made.columns / TS_LANES / made.per_register;
    return made;
}

/* Where, counting row by row, a lane's `index`th element is. wmma does not publish its places, so
 * it has mma's for a square sum and the plainest otherwise. */
static int place_of(const ts_instruction *instruction, const fragment *own, int lane, int index) {
    int group = lane / QUAD, each = own->per_register, reg = index / each,
        along = lane % QUAD * each + index % each, halves = TS_MAX(own->rows / EIGHT, 1);
    if (instruction->opcode != TS_PTX_MMA && (own->role != SUM || own->rows != own->columns))
        return (index * TS_LANES + lane) % (own->rows * own->columns);
    if (own->role == LEFT)
        return (group + reg % halves * EIGHT) * own->columns + reg / halves * QUAD * each + along;
    if (own->role == RIGHT)
        return (reg * QUAD * each + along) * own->columns + group;
    return (group + index / 2 % halves * EIGHT) * own->columns + index / 2 / halves * EIGHT +
           lane % QUAD * 2 + index % 2;
}

static void gather(const ts_warp *warp, const ts_instruction *instruction, const fragment *own,
                   uint64_t *elements) {
    for (int index = 0; index < own->registers * own->per_register; index++)
        TS_ALL_LANES(l)
        elements[place_of(instruction, own, l, index)] = ts_extend(
            own->type, ts_lane_value(warp, &own->first[index / own->per_register], (uint32_t)l) >>
                           index % own->per_register * 8 * ts_types[own->type].bytes);
}

static void deal(const ts_warp *warp, const ts_instruction *instruction, const fragment *own,
                 const uint64_t *elements) {
    int bits = 8 * ts_types[own->type].bytes;
    for (int reg = 0; reg < own->registers; reg++)
        TS_EACH_LANE(lane, warp->lanes) {
            uint64_t packed = 0;
            for (int i = 0; i < own->per_register; i++)
                packed |=
                    (elements[place_of(instruction, own, (int)lane, reg * own->per_register + i)] &
                     UINT64_MAX >> (64 - bits))
                    << i * bits;
            ts_set_lane(warp, &own->first[reg], lane, packed);
        }
}

/* D, A, B and C. With two types, A and B are f16. Returns whether the registers are as many. */
static bool find_fragments(const ts_instruction *instruction, fragment *all) {
    const ts_type *types = instruction->types;
    bool is_short = !types[2];
    const ts_operand *next = instruction->operands;
    all[0] = fragment_of(instruction, SUM, types[0]);
    all[1] = fragment_of(instruction, LEFT, is_short ? TS_TYPE_F16 : types[1]);
    all[2] = fragment_of(instruction, RIGHT, is_short ? TS_TYPE_F16 : types[2]);
    all[3] = fragment_of(instruction, SUM, types[is_short ? 1 : 3]);
    int count = 0;
    for (int i = 0; i < 4 && count <= instruction->operand_count; count += all[i++].registers)
        all[i].first = next + count;
    return count == instruction->operand_count && all->registers == instruction->results;
}

static void multiply_any(ts_warp *warp, const ts_instruction *instruction) {
    fragment all[4];
    uint64_t elements[MOST_ELEMENTS] = {0};
    double values[4][MOST_ELEMENTS];
    int columns = instruction->shape[1], depth = instruction->shape[2];
    find_fragments(instruction, all);
    for (int i = 1; i < 4; i++) {
        gather(warp, instruction, &all[i], elements);
        for (int at = 0; at < MOST_ELEMENTS; at++)
            values[i][at] = at >= all[i].rows * all[i].columns ? 0
                            : ts_is_float(all[i].type) ? ts_real_value(all[i].type, elements[at])
                                                       : (double)(int64_t)elements[at];
    }
    for (int at = 0; at < all->rows * columns; at++) {
        double sum = values[3][at];
        for (int k = 0; k < depth; k++)
            sum = fma(values[1][at / columns * depth + k], values[2][k * columns + at % columns],
                      sum);
        if (!ts_is_float(all->type) && ts_has_word(instruction, TS_WORD_SATFINITE))
            sum = fmin(fmax(sum, INT32_MIN), INT32_MAX);
        elements[at] =
            ts_is_float(all->type) ? ts_real_bits(all->type, sum) : (uint64_t)(int64_t)sum;
    }
    deal(warp, instruction, all, elements);
}

/* m16n8k16 into f32, which is nearly all of a tensor-core kernel's work. */
TS_INLINE void multiply_halves(ts_warp *warp, const ts_instruction *instruction,
                               const bool is_bf16) {
    const ts_operand *operands = instruction->operands;
    /* A's four registers and then B's two, each as eight rows, or columns, by eight steps of K. */
    _Alignas(ts_plane) float parts[6][2 * TS_LANES], right[16][EIGHT], sums[2][2 * TS_LANES];
    for (int reg = 0; reg < 6; reg++) {
        const uint32_t *bits = ts_lanes_at(warp, &operands[4 + reg]);
        TS_ALL_LANES(l) {
            parts[reg][2 * l] = is_bf16 ? ts_as_f32(bits[l] << 16) : ts_f16_value(bits[l]);
            parts[reg][2 * l + 1] =
                is_bf16 ? ts_as_f32(bits[l] & 0xFFFF0000) : ts_f16_value(bits[l] >> 16);
        }
    }
    for (int half = 0; half < 2; half++) {
        const uint32_t *even = ts_lanes_at(warp, &operands[10 + 2 * half]),
                       *odd = ts_lanes_at(warp, &operands[11 + 2 * half]);
        for (int column = 0; column < EIGHT; column++)
            for (int k = 0; k < EIGHT; k++)
                right[half * EIGHT + k][column] = parts[4 + half][column * EIGHT + k];
        TS_ALL_LANES(l) {
            sums[half][2 * l] = ts_as_f32(even[l]);
            sums[half][2 * l + 1] = ts_as_f32(odd[l]);
        }
    }
    typedef float eight_floats __attribute__((vector_size(EIGHT * sizeof(float))));
    for (int half = 0; half < 2; half++) {
        ts_plane even, odd;
        eight_floats *rows = (eight_floats *)sums[half];
        for (int k = 0; k < 16; k++)
            for (int row = 0; row < EIGHT; row++)
                rows[row] += parts[half + k / EIGHT * 2][row * EIGHT + k % EIGHT] *
                             *(eight_floats *)right[k];
        TS_ALL_LANES(l) {
            even.lane[l] = ts_f32_bits(sums[half][2 * l]);
            odd.lane[l] = ts_f32_bits(sums[half][2 * l + 1]);
        }
        ts_put(warp, ts_lanes_at(warp, &operands[2 * half]), &even);
        ts_put(warp, ts_lanes_at(warp, &operands[2 * half + 1]), &odd);
    }
}

static void multiply_f16(ts_warp *warp, const ts_instruction *instruction) {
    multiply_halves(warp, instruction, false);
}
static void multiply_bf16(ts_warp *warp, const ts_instruction *instruction) {
    multiply_halves(warp, instruction, true);
}

/* A plane is an 8x8 matrix of 16-bit values, row by row. */
static void transpose(ts_plane *plane) {
    uint16_t from[EIGHT][EIGHT], to[EIGHT][EIGHT];
    memcpy(from, plane, sizeof from);
    for (int row = 0; row < EIGHT; row++)
        for (int column = 0; column < EIGHT; column++)
            to[row][column] = from[column][row];
    memcpy(plane, to, sizeof to);
}

static void move_matrix(ts_warp *warp, const ts_instruction *instruction) {
    ts_plane plane = *(const ts_plane *)ts_lanes_at(warp, ts_source_of(instruction, 0));
    transpose(&plane);
    ts_put(warp, ts_lanes_at(warp, instruction->operands), &plane);
}

/* Moves each lane's 16 bytes to or from its row. */
static void move_rows(ts_warp *warp, const ts_instruction *instruction, ts_addresses *addresses,
                      void *rows) {
    addresses->bytes = ROW_BYTES;
    addresses->writes = !instruction->results;
    for (ts_reach reach; ts_next_reach(warp, instruction, addresses, &reach);)
        TS_EACH_LANE(lane, reach.lanes) {
            char *near = (char *)rows + lane * ROW_BYTES,
                 *far = reach.base + reach.offsets.lane[lane];
            memcpy(addresses->writes ? far : near, addresses->writes ? near : far, ROW_BYTES);
        }
}

static void move_matrices(ts_warp *warp, const ts_instruction *instruction) {
    bool loads = instruction->results, turns = ts_has_word(instruction, TS_WORD_TRANS);
    ts_plane planes[4] = {{{0}}};
    ts_addresses addresses;
    for (int i = 0; !loads && i < instruction->vector; i++) {
        planes[i] = *(const ts_plane *)ts_lanes_at(warp, ts_source_of(instruction, 1 + i));
        if (turns)
            transpose(&planes[i]);
    }
    ts_find_addresses(warp, instruction, 0, &addresses);
    addresses.left &= UINT32_MAX >> (TS_LANES - EIGHT * instruction->vector);
    move_rows(warp, instruction, &addresses, planes);
    for (int i = 0; i < instruction->results; i++) {
        if (turns)
            transpose(&planes[i]);
        ts_put(warp, ts_lanes_at(warp, &instruction->operands[i]), &planes[i]);
    }
}

static fragment moved_fragment(const ts_instruction *instruction) {
    fragment own = fragment_of(instruction,
                               ts_has_word(instruction, TS_WORD_A)   ? LEFT
                               : ts_has_word(instruction, TS_WORD_B) ? RIGHT
                                                                     : SUM,
                               instruction->types[0]);
    own.first = instruction->operands + !instruction->results;
    return own;
}

/* `packed` has the fragment's lines, which are its rows or its columns, one after another. */
static void move_lines(ts_warp *warp, const ts_instruction *instruction, const fragment *own,
                       char *packed) {
    int element_bytes = ts_types[own->type].bytes, bytes = own->rows * own->columns * element_bytes,
        line_bytes = (instruction->by_columns[0] ? own->rows : own->columns) * element_bytes;
    uint32_t lane = (uint32_t)__builtin_ctz(warp->lanes);
    uint64_t stride_bytes =
        instruction->operand_count > own->registers + 1
            ? (uint64_t)ts_lanes_at(warp, &instruction->operands[own->registers + 1])[lane] *
                  (uint64_t)element_bytes
            : (uint64_t)line_bytes;
    ts_addresses addresses;
    ts_find_addresses(warp, instruction, 0, &addresses);
    uint64_t corner = (uint64_t)addresses.high.lane[lane] << 32 | addresses.low.lane[lane];
    for (int first = 0; first < bytes; first += TS_LANES * ROW_BYTES) {
        addresses.left = 0;
        for (int l = 0, at = first; l < TS_LANES && at < bytes; l++, at += ROW_BYTES) {
            uint64_t address =
                corner + (uint64_t)(at / line_bytes) * stride_bytes + (uint64_t)(at % line_bytes);
            addresses.low.lane[l] = (uint32_t)address;
            addresses.high.lane[l] = (uint32_t)(address >> 32);
            addresses.left |= 1U << l;
        }
        move_rows(warp, instruction, &addresses, packed + first);
    }
}

static void move_fragment(ts_warp *warp, const ts_instruction *instruction) {
    fragment own = moved_fragment(instruction);
    size_t bytes = (size_t)ts_types[own.type].bytes;
    uint64_t elements[MOST_ELEMENTS] = {0};
    char packed[sizeof elements] = {0};
    bool loads = instruction->results;
    if (loads)
        move_lines(warp, instruction, &own, packed);
    else
        gather(warp, instruction, &own, elements);
    for (int at = 0; at < own.rows * own.columns; at++) {
        char *place = packed + bytes * (size_t)(instruction->by_columns[0]
                                                    ? at % own.columns * own.rows + at / own.columns
                                                    : at);
        memcpy(loads ? (char *)&elements[at] : place, loads ? place : (char *)&elements[at], bytes);
    }
    if (loads)
        deal(warp, instruction, &own, elements);
    else
        move_lines(warp, instruction, &own, packed);
}

static bool is_sound(const ts_instruction *instruction, const fragment *own) {
    int elements = own->rows * own->columns, rows = instruction->shape[0],
        columns = instruction->shape[1];
    bool is_shape =
        instruction->opcode == TS_PTX_MMA
            ? (rows == EIGHT || rows == 16) && columns == EIGHT
            : rows >= EIGHT && columns >= EIGHT && rows % EIGHT == 0 && columns % EIGHT == 0;
    return is_shape && own->type && own->rows > 0 && own->columns > 0 &&
           elements <= MOST_ELEMENTS && own->registers && instruction->shape[2] % QUAD == 0 &&
           (instruction->opcode != TS_PTX_MMA || own->role == SUM ||
            instruction->shape[2] % (QUAD * own->per_register) == 0);
}

ts_handler *ts_matrix_handler(const ts_instruction *instruction) {
    ts_opcode opcode = instruction->opcode;
    fragment all[4];
    if (opcode == TS_PTX_LDMATRIX || opcode == TS_PTX_STMATRIX || opcode == TS_PTX_MOVMATRIX)
        return instruction->types[0] != TS_TYPE_B16 || instruction->vector > 4 ? NULL
               : opcode == TS_PTX_MOVMATRIX                                    ? move_matrix
                                                                               : move_matrices;
    if (opcode == TS_PTX_WMMA_LOAD || opcode == TS_PTX_WMMA_STORE) {
        *all = moved_fragment(instruction);
        int spare = instruction->operand_count - 1 - all->registers,
            line = instruction->by_columns[0] ? all->rows : all->columns;
        return is_sound(instruction, all) && (spare == 0 || spare == 1) &&
                       line * ts_type_bytes(instruction) % ROW_BYTES == 0 &&
                       (opcode == TS_PTX_WMMA_STORE || instruction->results == all->registers)
                   ? move_fragment
                   : NULL;
    }
    bool fits = find_fragments(instruction, all);
    for (int i = 0; i < 4; i++)
        fits &= is_sound(instruction, &all[i]);
    if (!fits)
        return NULL;
    bool is_usual = opcode == TS_PTX_MMA && instruction->shape[0] == 16 &&
                    instruction->shape[2] == 16 && all[0].type == TS_TYPE_F32 &&
                    all[3].type == TS_TYPE_F32 && all[1].type == all[2].type;
    return is_usual && all[1].type == TS_TYPE_F16    ? multiply_f16
           : is_usual && all[1].type == TS_TYPE_BF16 ? multiply_bf16
                                                     : multiply_any;
}
