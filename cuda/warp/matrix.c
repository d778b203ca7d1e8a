/* The tensor cores' instructions: mma.sync with ldmatrix, stmatrix and movmatrix, and wmma. A
 * product gathers its operands from the warp's registers into matrices, and deals the result out
 * again. */
#include "warp/direct.h"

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
 * it has mma's for a square sum. Otherwise the planes are the matrix's bytes, repeated if there is
 * room. */
static int place_of(const ts_instruction *instruction, const fragment *own, int lane, int index) {
    int group = lane / QUAD, each = own->per_register, reg = index / each,
        along = lane % QUAD * each + index % each, halves = TS_MAX(own->rows / EIGHT, 1);
    if (instruction->opcode != TS_PTX_MMA && (own->role != SUM || own->rows != own->columns))
        return ((reg * TS_LANES + lane) * each + index % each) % (own->rows * own->columns);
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
            elements[place_of(instruction, own, l, index)] =
                ts_extend(own->type, ts_lane_value(warp, &own->first[index / own->per_register],
                                                   (uint32_t)l) >>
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

typedef float eight_floats __attribute__((vector_size(EIGHT * sizeof(float))));

/* A plane's 64 values of 16 bits, in order. */
TS_INLINE void widen(const uint32_t *plane, const bool is_bf16, eight_floats *to) {
#if defined(__AVX2__) && defined(__F16C__)
#pragma GCC unroll 8
    for (int i = 0; i < EIGHT; i++) {
        __m128i bits = ((const __m128i *)plane)[i];
        to[i] = is_bf16 ? (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16)
                        : _mm256_cvtph_ps(bits);
    }
#else
    for (int i = 0; i < 2 * TS_LANES; i++) {
        uint32_t bits = ((const uint16_t *)plane)[i];
        ((float *)to)[i] = is_bf16 ? ts_as_f32(bits << 16) : ts_f16_value(bits);
    }
#endif
}

/* Products of 16-bit values are exact, so fusing changes no result. */
TS_INLINE void add_product(eight_floats *sum, float left, const eight_floats *right) {
#if defined(__AVX2__) && defined(__FMA__)
    *sum = _mm256_fmadd_ps(_mm256_set1_ps(left), *right, *sum);
#else
    *sum += left * *right;
#endif
}

/* Two registers of a sum are eight rows of eight, one with the even columns and one with the odd.
 */
TS_INLINE void read_sums(const ts_warp *warp, const ts_operand *pair, eight_floats *rows) {
    const uint32_t *even = ts_lanes_at(warp, pair), *odd = ts_lanes_at(warp, pair + 1);
    TS_ALL_LANES(l) {
        ((uint32_t *)rows)[2 * l] = even[l];
        ((uint32_t *)rows)[2 * l + 1] = odd[l];
    }
}

TS_INLINE void write_sums(const ts_warp *warp, const ts_operand *pair, const eight_floats *rows) {
    ts_plane even, odd;
    TS_ALL_LANES(l) {
        even.lane[l] = ((const uint32_t *)rows)[2 * l];
        odd.lane[l] = ((const uint32_t *)rows)[2 * l + 1];
    }
    ts_put(warp, ts_lanes_at(warp, pair), &even);
    ts_put(warp, ts_lanes_at(warp, pair + 1), &odd);
}

/* A plane as an 8x8 matrix of 16-bit values, row by row. Each perfect shuffle turns the six bits of
 * an element's place by one. */
TS_INLINE void transpose(ts_plane *plane) {
    for (int turn = 0; turn < 3; turn++) {
        uint16_t from[2 * TS_LANES];
        memcpy(from, plane, sizeof from);
        TS_ALL_LANES(l) {
            ((uint16_t *)plane)[2 * l] = from[l];
            ((uint16_t *)plane)[2 * l + 1] = from[TS_LANES + l];
        }
    }
}

/* mma's m16n8k16 and wmma's m16n16k16 into f32, which are nearly all of a tensor-core kernel's
 * work. */
TS_INLINE void multiply_halves(ts_warp *warp, const ts_instruction *instruction, const bool is_bf16,
                               const bool is_wmma) {
    const int across = 1 + is_wmma, results = 4 * across,
              registers = is_wmma && !is_bf16 ? EIGHT : 4;
    const ts_operand *operands = instruction->operands, *a = operands + results, *b = a + registers,
                     *c = b + (is_wmma ? registers : 2);
    eight_floats left[4 * EIGHT], right[4 * EIGHT], sums[4][EIGHT];
    for (int reg = 0; reg < 4; reg++)
        widen(ts_lanes_at(warp, &a[reg]), is_bf16, &left[reg * EIGHT]);
    for (int reg = 0; reg < 2 * across; reg++) {
        ts_plane plane = *(const ts_plane *)ts_lanes_at(warp, &b[reg]);
        if (!is_wmma)
            transpose(&plane);
        widen(plane.lane, is_bf16, &right[reg * EIGHT]);
        read_sums(warp, &c[2 * reg], sums[reg]);
    }
    /* Eight sums at a time stay in the host's registers. */
    const int rows = EIGHT / across;
#pragma GCC unroll 1
    for (int top = 0; top < 16; top += rows) {
        eight_floats own[EIGHT];
        const float *first = (const float *)&left[top * across];
#pragma GCC unroll 8
        for (int i = 0; i < EIGHT; i++)
            own[i] = sums[i % across * 2 + top / EIGHT][top % EIGHT + i / across];
#pragma GCC unroll 16
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < EIGHT; i++)
                add_product(
                    &own[i],
                    first[is_wmma ? i / 2 * 16 + k : (k / EIGHT * 16 + i) * EIGHT + k % EIGHT],
                    &right[k * across + i % across]);
#pragma GCC unroll 8
        for (int i = 0; i < EIGHT; i++)
            sums[i % across * 2 + top / EIGHT][top % EIGHT + i / across] = own[i];
    }
    for (int reg = 0; reg < 2 * across; reg++)
        write_sums(warp, &operands[2 * reg], sums[reg]);
}

#define MULTIPLY(name, is_bf16, is_wmma)                                                           \
    static void name(ts_warp *warp, const ts_instruction *instruction) {                           \
        multiply_halves(warp, instruction, is_bf16, is_wmma);                                      \
    }
MULTIPLY(multiply_f16, false, false)
MULTIPLY(multiply_bf16, true, false)
MULTIPLY(multiply_square_f16, false, true)
MULTIPLY(multiply_square_bf16, true, true)

static void move_matrix(ts_warp *warp, const ts_instruction *instruction) {
    ts_plane plane = *(const ts_plane *)ts_lanes_at(warp, ts_source_of(instruction, 0));
    transpose(&plane);
    ts_put(warp, ts_lanes_at(warp, instruction->operands), &plane);
}

/* Where 16-byte pieces come `chunks` to a line, ldmatrix gives neighbouring lanes the same piece of
 * neighbouring lines. That order decides the bank conflicts. */
TS_INLINE uint32_t piece_of(uint32_t lane, uint32_t chunks) {
    return lane % (TS_LANES / chunks) * chunks + lane / (TS_LANES / chunks);
}

/* Moves each lane's 16 bytes to or from its piece of `rows`. */
TS_INLINE void move_rows(ts_warp *warp, const ts_instruction *instruction, ts_addresses *addresses,
                         void *rows, uint32_t chunks) {
    ts_reach reach;
    addresses->bytes = ROW_BYTES;
    addresses->writes = !instruction->results;
    if (instruction->results && (addresses->left & warp->lanes) == UINT32_MAX &&
        ts_may_be_direct(instruction, 0, addresses->space) &&
        ts_reach_directly(warp, instruction, addresses->low.lane, 0, addresses->space, ROW_BYTES,
                          false, &reach)) {
#pragma GCC unroll 32
        TS_ALL_LANES(l)
            memcpy((char *)rows + piece_of((uint32_t)l, chunks) * ROW_BYTES,
                   reach.base + reach.offsets.lane[l], ROW_BYTES);
        return;
    }
    while (ts_next_reach(warp, instruction, addresses, &reach))
        TS_EACH_LANE(lane, reach.lanes) {
            char *near = (char *)rows + piece_of(lane, chunks) * ROW_BYTES,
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
    move_rows(warp, instruction, &addresses, planes, 1);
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
TS_INLINE void move_lines(ts_warp *warp, const ts_instruction *instruction, const fragment *own,
                          int element_bytes, char *packed) {
    int bytes = own->rows * own->columns * element_bytes,
        line_bytes = (instruction->by_columns[0] ? own->rows : own->columns) * element_bytes;
    uint32_t lane = (uint32_t)__builtin_ctz(warp->lanes);
    uint64_t stride_bytes =
        instruction->operand_count > own->registers + 1
            ? (uint64_t)ts_lanes_at(warp, &instruction->operands[own->registers + 1])[lane] *
                  (uint64_t)element_bytes
            : (uint64_t)line_bytes;
    uint32_t chunks = own->role == SUM ? 1 : (uint32_t)TS_MIN(line_bytes / ROW_BYTES, QUAD);
    int shift = __builtin_ctz((unsigned)line_bytes);
    ts_addresses addresses;
    ts_find_addresses(warp, instruction, 0, &addresses);
    uint32_t low = addresses.low.lane[lane], high = addresses.high.lane[lane];
    for (int first = 0; first < bytes; first += TS_LANES * ROW_BYTES) {
        ts_plane lines, within, is_inside;
#pragma GCC unroll 32
        TS_ALL_LANES(l) {
            uint32_t at = (uint32_t)first + piece_of((uint32_t)l, chunks) * ROW_BYTES;
            lines.lane[l] = at >> shift;
            within.lane[l] = at & (uint32_t)(line_bytes - 1);
            is_inside.lane[l] = at < (uint32_t)bytes;
        }
        addresses.left = ts_true_lanes(is_inside.lane);
        TS_ALL_LANES(l) {
            addresses.low.lane[l] = low + lines.lane[l] * (uint32_t)stride_bytes + within.lane[l];
            addresses.high.lane[l] = high + (addresses.low.lane[l] < low);
        }
        /* The carry above is all that a fragment within 4 GiB needs. */
        for (int l = 0; stride_bytes > UINT32_MAX / MOST_ELEMENTS && l < TS_LANES; l++)
            addresses.high.lane[l] =
                high + (uint32_t)((low + lines.lane[l] * stride_bytes + within.lane[l]) >> 32);
        move_rows(warp, instruction, &addresses, packed + first, chunks);
    }
}

static void move_fragment(ts_warp *warp, const ts_instruction *instruction) {
    fragment own = moved_fragment(instruction);
    size_t bytes = (size_t)ts_types[own.type].bytes;
    uint64_t elements[MOST_ELEMENTS] = {0};
    char packed[sizeof elements] = {0};
    bool loads = instruction->results;
    if (loads)
        move_lines(warp, instruction, &own, (int)bytes, packed);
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
        move_lines(warp, instruction, &own, (int)bytes, packed);
}

/* A square operand of 16-bit values. Its planes are its bytes, row by row. */
static void load_square(ts_warp *warp, const ts_instruction *instruction) {
    const fragment own = {
        .role = LEFT, .rows = 16, .columns = 16, .registers = instruction->results};
    ts_plane planes[4];
    move_lines(warp, instruction, &own, sizeof(uint16_t), (char *)planes);
    /* As in transpose(), with eight bits to a place. */
    for (int turn = 0; instruction->by_columns[0] && turn < 4; turn++) {
        uint16_t from[2][4 * TS_LANES];
        memcpy(from, planes, sizeof from);
        for (int i = 0; i < 4 * TS_LANES; i++) {
            ((uint16_t *)planes)[2 * i] = from[0][i];
            ((uint16_t *)planes)[2 * i + 1] = from[1][i];
        }
    }
    for (int reg = 0; reg < own.registers; reg++)
        ts_put(warp, ts_lanes_at(warp, &instruction->operands[reg]), &planes[reg & 3]);
}

/* A square sum in f32, row by row. */
static void store_square(ts_warp *warp, const ts_instruction *instruction) {
    const fragment own = {.role = SUM, .rows = 16, .columns = 16, .registers = EIGHT};
    eight_floats quarter[EIGHT], packed[16][2];
    for (int i = 0; i < 4; i++) {
        read_sums(warp, ts_source_of(instruction, 1 + 2 * i), quarter);
        for (int row = 0; row < EIGHT; row++)
            packed[i % 2 * EIGHT + row][i / 2] = quarter[row];
    }
    move_lines(warp, instruction, &own, sizeof(float), (char *)packed);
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
        if (!is_sound(instruction, all) || (spare != 0 && spare != 1) ||
            line * ts_type_bytes(instruction) % ROW_BYTES || line & (line - 1) ||
            (opcode == TS_PTX_WMMA_LOAD && instruction->results != all->registers))
            return NULL;
        if (all->rows != 16 || all->columns != 16)
            return move_fragment;
        if (all->role != SUM)
            return instruction->results && ts_type_bytes(instruction) == 2 ? load_square
                                                                           : move_fragment;
        return !instruction->results && all->type == TS_TYPE_F32 && !instruction->by_columns[0]
                   ? store_square
                   : move_fragment;
    }
    bool fits = find_fragments(instruction, all);
    for (int i = 0; i < 4; i++)
        fits &= is_sound(instruction, &all[i]);
    if (!fits)
        return NULL;
    bool is_wmma = opcode == TS_PTX_WMMA_MMA,
         is_usual = instruction->shape[0] == 16 && instruction->shape[1] == EIGHT << is_wmma &&
                    instruction->shape[2] == 16 && all[0].type == TS_TYPE_F32 &&
                    all[3].type == TS_TYPE_F32 && all[1].type == all[2].type;
    if (is_usual && all[1].type == TS_TYPE_F16)
        return is_wmma ? multiply_square_f16 : multiply_f16;
    if (is_usual && all[1].type == TS_TYPE_BF16)
        return is_wmma ? multiply_square_bf16 : multiply_bf16;
    return multiply_any;
}
