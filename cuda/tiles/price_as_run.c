/* The part of an instruction's price that only a run shows: its passes through the banks, its
 * retries and its slow paths. */
#include "tiles/draft.h"

enum { WORD = 4, MERGED_WORDS = 4 };

void ts_add_price(ts_instruction_price *to, const ts_instruction_price *from, double warps,
                  double lanes) {
    to->issue += warps * from->issue;
    to->fma += warps * from->fma;
    to->alu += warps * from->alu;
    to->sfu += warps * from->sfu;
    to->fp64 += warps * from->fp64;
    to->shuffle += warps * from->shuffle;
    to->tensor_flops += warps * from->tensor_flops;
    to->f32_flops += lanes * from->f32_flops;
    to->f64_flops += lanes * from->f64_flops;
    to->written_flops += lanes * from->written_flops;
}

/* Shared memory adds only 32-bit integers itself. Any other sum is a loop of compare-and-swap, in
 * which one of the lanes that meet succeeds each time. */
static bool is_a_retry_loop(const ts_instruction *atomic) {
    return (ts_is_float(atomic->types[0]) || ts_type_bytes(atomic) == 8) &&
           !ts_has_word(atomic, TS_WORD_EXCH) && !ts_has_word(atomic, TS_WORD_CAS);
}

/* A block's slow divisions are laid evenly to all that it has. */
static void add_slow_path(const ts_draft *draft, const ts_function *function,
                          const ts_instruction *division, ts_instruction_price *price) {
    static const ts_instruction_price narrow = {.issue = 25, .alu = 12, .chain.pipe = 30},
                                      wide = {.issue = 60,
                                              .alu = 25,
                                              .fma = 12,
                                              .fp64 = 12,
                                              .sfu = 1,
                                              .chain.pipe = 60,
                                              .f64_flops = 17};
    const ts_instruction_price *more = division->types[0] == TS_TYPE_F64 ? &wide : &narrow;
    const ts_block *block = &function->blocks[division->block];
    const ts_block_count *count = ts_count_at(draft->profile->blocks, function, division->block);
    double divisions = 0;
    for (int i = 0; count->slow_warps && i < block->count; i++)
        divisions += ts_is_exact_division(&function->instructions[block->first + i]);
    if (!divisions)
        return;
    ts_add_price(price, more, count->slow_warps / count->warps / divisions,
                 count->slow_lanes / count->lanes / divisions);
    price->chain =
        ts_chain_add(price->chain, more->chain, count->slow_warps / count->warps / divisions);
}

/* ptxas makes one load of four from shared memory that lie side by side on 16 bytes. Returns the
 * first of the four that this load is among, or NULL. */
static const ts_site *merged_into(const ts_draft *draft, const ts_function *function,
                                  const ts_instruction *load) {
    const ts_block *block = &function->blocks[load->block];
    const ts_site *by_word[2 * MERGED_WORDS] = {0};
    for (const ts_instruction *each = &function->instructions[block->first];
         each < &function->instructions[block->first + block->count]; each++) {
        uint64_t word =
            ((uint64_t)each->offsets[0] - (uint64_t)load->offsets[0] + WORD * MERGED_WORDS) / WORD;
        if (each->opcode == TS_PTX_LD && each->space == TS_SPACE_SHARED &&
            each->vector * ts_type_bytes(each) == WORD && !ts_has_word(each, TS_WORD_VOLATILE) &&
            ts_source_of(each, 0)->reg == ts_source_of(load, 0)->reg &&
            ts_source_of(each, 0)->offset == ts_source_of(load, 0)->offset &&
            word < 2 * MERGED_WORDS && (!by_word[word] || each == load))
            by_word[word] = draft->profile->sites[each->site];
    }
    for (int first = 1; first <= MERGED_WORDS; first++)
        if (by_word[first] && !by_word[first]->near.odd_words && by_word[first + 1] &&
            by_word[first + 2] && by_word[first + 3])
            return by_word[first];
    return NULL;
}

ts_instruction_price ts_price_as_run(const ts_draft *draft, const ts_function *function,
                                     int index) {
    const ts_instruction *instruction = &function->instructions[index];
    ts_instruction_price price = draft->prices[function->index][index];
    const ts_site *site =
        ts_is_access(instruction) ? draft->profile->sites[instruction->site] : NULL;
    if (price.branches && ts_is_exact_division(instruction))
        add_slow_path(draft, function, instruction, &price);
    if (!site || !site->near.requests || price.issue < 1)
        return price;
    double passes = site->near.passes /
                    ts_count_at(draft->profile->blocks, function, instruction->block)->warps;
    const ts_site *merged;
    price.chain.shared = instruction->results > 0;
    if (instruction->space == TS_SPACE_CONSTANT) {
        price.issue = passes;
    } else if (ts_is_atomic(instruction) && is_a_retry_loop(instruction)) {
        price = (ts_instruction_price){
            .issue = 8 * passes,
            .alu = 2 * passes,
            .shuffle = passes * (passes + 5) / 2,
            .chain = {6 * passes, 0, 2 * passes},
            .f32_flops = instruction->types[0] == TS_TYPE_F32 ? (passes + 1) / 2 : 0,
            .f64_flops = instruction->types[0] == TS_TYPE_F64 ? (passes + 1) / 2 : 0};
    } else if (instruction->space == TS_SPACE_SHARED &&
               (merged = merged_into(draft, function, instruction))) {
        price.issue = merged == site;
        price.shuffle = price.issue * fmax(passes, site->near.words / site->near.requests *
                                                       MERGED_WORDS / TS_LANES);
    } else {
        price.shuffle = passes * (1 + ts_is_atomic(instruction));
    }
    return price;
}
