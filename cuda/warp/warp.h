/* A warp as its instructions' handlers see it. */
#ifndef TS_WARP_WARP_H
#define TS_WARP_WARP_H

#include "warp/cta.h"

#define TS_INLINE static inline __attribute__((always_inline))

typedef enum { TS_RUNS, TS_HAS_YIELDED, TS_AT_WARP_SYNC, TS_AT_BARRIER } ts_path_state;

/* Lanes that are at the same place. */
typedef struct {
    const ts_function *function;
    int depth, block;
    uint32_t lanes;
    ts_path_state state;
    const ts_instruction *barrier; /* that it is at */
    int barrier_id;
} ts_path;

struct ts_warp {
    ts_plane enabled; /* `lanes`, as a predicate */
    ts_plane specials[TS_SPECIALS];
    char *banks[TS_BANKS];
    uint32_t lanes;    /* that run the instruction at hand */
    uint32_t live;     /* that have not exited */
    bool has_all_live; /* so a result may be written to every lane */
    ts_cta *cta;
    ts_block_tally *tally; /* of the block at hand */
    int index;
    char *frames, *frame_room, *local;
    ts_path paths[TS_LANES];
    int path_count;
    int spins, yields; /* trips of a loop that yields, and how often in a row it has */
    bool has_only_polled;
    /* Of its last collective instruction: the lanes that ran it, and those that it named in vain.
     */
    const ts_instruction *lone_instruction;
    uint32_t lone_lanes, missed_lanes;
    uint64_t clock;
    int64_t *counts; /* per block of the module, since the last barrier */
    int *counted_blocks, counted_count;
};

extern const ts_plane ts_lane_bits;

TS_INLINE uint32_t *ts_lanes_at(const ts_warp *warp, const ts_operand *operand) {
    return __builtin_assume_aligned(warp->banks[operand->bank] + operand->offset,
                                    _Alignof(ts_plane));
}

TS_INLINE uint64_t ts_lane_value(const ts_warp *warp, const ts_operand *operand, uint32_t lane) {
    const uint32_t *low = ts_lanes_at(warp, operand);
    return low[lane] | (uint64_t)low[TS_LANES + lane] << 32;
}

TS_INLINE void ts_set_lane(const ts_warp *warp, const ts_operand *operand, uint32_t lane,
                           uint64_t value) {
    uint32_t *low = ts_lanes_at(warp, operand);
    low[lane] = (uint32_t)value;
    if (operand->is_wide)
        low[TS_LANES + lane] = (uint32_t)(value >> 32);
}

/* A plane as the host's vectors. A loop over these that is not unrolled first becomes a memcpy,
 * which takes the values out of the host's registers. */
typedef uint32_t ts_vector __attribute__((vector_size(_Alignof(ts_plane))));
enum { TS_VECTORS = sizeof(ts_plane) / sizeof(ts_vector) };
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument
#define TS_EACH_VECTOR(i) _Pragma("GCC unroll 4") for (int i = 0; (i) < TS_VECTORS; (i)++)

/* Writes the enabled lanes. */
TS_INLINE void ts_put(const ts_warp *warp, uint32_t *restrict lanes,
                      const ts_plane *restrict plane) {
    ts_vector *to = (ts_vector *)lanes;
    const ts_vector *from = (const ts_vector *)plane, *enabled = (const ts_vector *)&warp->enabled;
    if (__builtin_expect(warp->has_all_live, true))
        TS_EACH_VECTOR(i)
            to[i] = from[i];
    else
        TS_EACH_VECTOR(i)
            to[i] ^= (to[i] ^ from[i]) & enabled[i];
}

TS_INLINE uint32_t ts_true_lanes(const uint32_t *predicate) {
    uint32_t lanes = 0;
    TS_ALL_LANES(l)
        lanes |= predicate[l] ? ts_lane_bits.lane[l] : 0;
    return lanes;
}

TS_INLINE void ts_enable(ts_warp *warp, uint32_t lanes) {
    if (lanes != warp->lanes)
        TS_ALL_LANES(l)
            warp->enabled.lane[l] = lanes & ts_lane_bits.lane[l] ? UINT32_MAX : 0;
    warp->lanes = lanes;
    warp->has_all_live = lanes == warp->live;
}

TS_INLINE float ts_as_f32(uint32_t bits) {
    return (union {
               uint32_t bits;
               float value;
           }){bits}
        .value;
}
TS_INLINE double ts_as_f64(uint64_t bits) {
    return (union {
               uint64_t bits;
               double value;
           }){bits}
        .value;
}
TS_INLINE uint32_t ts_f32_bits(float value) {
    return (union {
               float value;
               uint32_t bits;
           }){value}
        .bits;
}
TS_INLINE uint64_t ts_f64_bits(double value) {
    return (union {
               double value;
               uint64_t bits;
           }){value}
        .bits;
}
/* Scaling by 2^112 moves the exponent, and makes subnormal numbers normal. */
TS_INLINE float ts_f16_value(uint32_t bits) {
    uint32_t magnitude = (bits & 0x7FFF) << 13;
    return ts_as_f32(ts_f32_bits(ts_as_f32(magnitude) * 0x1p112F) | (bits & 0x8000) << 16 |
                     (magnitude >= 0x7C00 << 13 ? 0x7F800000 : 0));
}

/* The value of this type in the low bits, extended to all 64. */
TS_INLINE uint64_t ts_extend(ts_type type, uint64_t bits) {
    int spare = 64 - 8 * TS_MAX(ts_types[type].bytes, 1);
    return ts_types[type].kind == TS_SIGNED ? (uint64_t)((int64_t)(bits << spare) >> spare)
                                            : bits << spare >> spare;
}

/* Each of these returns the handler of an instruction of its kind, or NULL if it has none. */
ts_handler *ts_common_handler(const ts_instruction *instruction); /* all lanes at once */
ts_handler *ts_scalar_handler(const ts_instruction *instruction); /* lane by lane */
ts_handler *ts_access_handler(const ts_instruction *instruction, const ts_function *function);
ts_handler *ts_collective_handler(const ts_instruction *instruction);
ts_handler *ts_matrix_handler(const ts_instruction *instruction);
ts_handler ts_run_atomic;

/* How a comparison can come out, and the set of those for which the instruction's holds. */
enum { TS_IS_LESS = 1, TS_IS_EQUAL = 2, TS_IS_GREATER = 4, TS_IS_UNORDERED = 8 };
unsigned ts_true_outcomes(const ts_instruction *instruction);

/* One lane of an instruction, in integer.c and real.c. `sources` have stray high bits. */
uint64_t ts_integer_lane(const ts_instruction *instruction, const uint64_t *sources,
                         uint32_t *carry);
uint64_t ts_real_lane(const ts_instruction *instruction, const uint64_t *sources);
uint64_t ts_convert_lane(const ts_instruction *instruction, const uint64_t *sources);
double ts_real_value(ts_type type, uint64_t bits);
/* Rounds as the host is set to. */
uint64_t ts_real_bits(ts_type type, double value);

/* reach.c. An access's addresses, and the lanes whose memory has not been found yet. */
typedef struct {
    ts_plane low, high; /* in a row, like a wide register */
    uint32_t left;
    ts_address_space space;
    int bytes;
    bool writes;
} ts_addresses;

/* Of the instruction's `index`th source, for the enabled lanes. */
void ts_find_addresses(const ts_warp *warp, const ts_instruction *instruction, int index,
                       ts_addresses *addresses);
/* False once no lane is left, or one has met a fault that stops the CTA. */
bool ts_next_reach(ts_warp *warp, const ts_instruction *instruction, ts_addresses *addresses,
                   ts_reach *reach);
/* For the interpreter's own reads of a generic address: where it is, and the bytes from there to
 * the end of its memory. NULL if it is in none. */
const char *ts_peek(const ts_warp *warp, uint32_t lane, uint64_t address, size_t *room_bytes);

/* paths.c */
void ts_add_path(ts_warp *warp, ts_path path);
/* Runs the warp until none of its lanes can go on, or they give way. Returns whether any ran. */
bool ts_run_warp(ts_warp *warp);
/* calls.c. `path` has the lanes that call or return, and the block that does. */
void ts_call(ts_warp *warp, ts_path path, const ts_instruction *call);
void ts_return(ts_warp *warp, ts_path path);
/* print.c */
int ts_print_lane(const ts_warp *warp, uint32_t lane, uint64_t format, uint64_t arguments);
void ts_print_assertion(const ts_warp *warp, uint32_t lane, const uint64_t *arguments);
/* cta.c */
void ts_arrive(ts_warp *warp, ts_path path, const ts_instruction *instruction);
void ts_exit_lanes(ts_warp *warp, uint32_t lanes);
void ts_raise(ts_warp *warp, uint32_t lane, ts_cta_fault fault);

TS_INLINE char *ts_frame_at(const ts_warp *warp, int depth) {
    return warp->frames + (depth ? warp->cta->run->kernel->frame_bytes +
                                       (size_t)(depth - 1) * warp->cta->callee_frame_bytes
                                 : 0);
}
TS_INLINE char *ts_local_of(const ts_warp *warp, uint32_t lane) {
    return warp->local + (size_t)lane * warp->cta->thread_local_bytes;
}
/* Each function's local memory starts on this. */
enum { TS_LOCAL_ALIGNMENT = 32 };
TS_INLINE uint32_t ts_local_room(const ts_function *function) {
    return (function->local_bytes + TS_LOCAL_ALIGNMENT - 1) & -(uint32_t)TS_LOCAL_ALIGNMENT;
}
TS_INLINE uint32_t ts_local_base(const ts_cta *cta, int depth) {
    return depth ? ts_local_room(cta->run->kernel) + (uint32_t)(depth - 1) * cta->callee_local_bytes
                 : 0;
}
TS_INLINE bool ts_is_stopped(const ts_cta *cta) {
    return atomic_load_explicit(&cta->run->is_stopped, memory_order_relaxed);
}

#endif
