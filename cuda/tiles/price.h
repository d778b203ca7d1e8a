/* What ptxas makes of each instruction of PTX. These are estimates from reading its code for sm_80
 * and sm_90, since the interpreter does not see that code. */
#ifndef TS_TILES_PRICE_H
#define TS_TILES_PRICE_H

#include "ptx/ptx.h"

/* The steps of a chain of dependent instructions, by what each waits for. */
typedef struct {
    double pipe, sfu, shared;
} ts_chain;

typedef struct {
    double issue, fma, alu, sfu, fp64, shuffle; /* slots, of one warp */
    ts_chain chain;                             /* from its sources to its result */
    double f32_flops, f64_flops, written_flops; /* of one thread */
    double tensor_flops;                        /* of one warp */
    bool branches;                              /* to a subroutine for rare cases */
    bool is_unused;                             /* its result */
} ts_instruction_price;

/* One for each of the function's instructions, in `arena`. */
tilesim_status ts_price_function(ts_arena *arena, const ts_function *function,
                                 ts_instruction_price **prices, tilesim_error **error);

/* Roughly in steps of the pipes, to tell which of two chains is longer. */
static inline double ts_chain_length(ts_chain chain) {
    return chain.pipe + 5 * chain.sfu + 6 * chain.shared;
}
static inline ts_chain ts_chain_add(ts_chain a, ts_chain b, double times) {
    return (ts_chain){a.pipe + times * b.pipe, a.sfu + times * b.sfu, a.shared + times * b.shared};
}

#endif
