/* Which values can decide a branch or an address, and so which loops wait for other threads.
 *
 * The marks spread backwards from guards and addresses, through registers. Memory on the chip is
 * one more register for each space, since a value that is stored there may come back at any load.
 */
#include "ptx/reader.h"

static bool mark(bool *steers, int index) {
    bool is_new = index >= 0 && !steers[index];
    if (is_new)
        steers[index] = true;
    return is_new;
}

static bool is_on_chip(ts_address_space space) {
    return space == TS_SPACE_SHARED || space == TS_SPACE_LOCAL || space == TS_SPACE_CALL;
}

/* Returns whether it has marked anything new. */
static bool spread(ts_instruction *instruction, bool *steers, int first_space) {
    bool accesses = ts_is_access(instruction), copies = instruction->opcode == TS_PTX_CP_ASYNC,
         changed = instruction->is_guarded && mark(steers, instruction->guard.reg);
    int space = first_space + (int)(copies ? TS_SPACE_SHARED : instruction->space);
    for (int i = 0; i < instruction->results; i++)
        instruction->steers |=
            instruction->operands[i].reg >= 0 && steers[instruction->operands[i].reg];
    instruction->steers |= instruction->opcode == TS_PTX_BRX ||
                           instruction->opcode == TS_PTX_CALL ||
                           ((copies || (accesses && !instruction->results)) && steers[space]);
    if (accesses && instruction->steers && is_on_chip(instruction->space))
        changed |= mark(steers, space);
    int steering = instruction->steers ? ts_source_count(instruction) : accesses + copies;
    for (int i = 0; i < steering; i++)
        changed |= mark(steers, ts_source_of(instruction, i)->reg);
    return changed;
}

static bool sees_other_threads(const ts_instruction *instruction) {
    return instruction->opcode == TS_PTX_ATOM ||
           (instruction->opcode == TS_PTX_LD &&
            (ts_has_word(instruction, TS_WORD_VOLATILE) ||
             ts_has_word(instruction, TS_WORD_ACQUIRE) ||
             ts_has_word(instruction, TS_WORD_RELAXED) || ts_has_word(instruction, TS_WORD_CV)));
}

/* `written_in` has, for each register, the last loop that was found to write it. */
static void classify(const ts_function *function, int index, int *written_in) {
    ts_code_loop *loop = &function->loops[index];
    const ts_instruction *first = &function->instructions[function->blocks[loop->header].first],
                         *end = &function->instructions[function->blocks[loop->latch].first];
    bool works = false;
    for (const ts_instruction *each = first; each < end; each++) {
        works |= (ts_is_store(each) && each->space != TS_SPACE_CALL) || each->opcode == TS_PTX_BAR;
        for (int i = 0; i < each->results; i++)
            if (each->operands[i].reg >= 0)
                written_in[each->operands[i].reg] = index;
    }
    for (const ts_instruction *each = first; each < end; each++) {
        loop->yields |= each->opcode == TS_PTX_CALL;
        if (!each->sees_others)
            continue;
        int address = ts_source_of(each, 0)->reg;
        bool stays = address < 0 || written_in[address] != index;
        loop->yields = true;
        loop->polls |= stays && !works && function->blocks[each->block].loop == index;
        loop->draws |= stays && each->opcode == TS_PTX_ATOM && each->space != TS_SPACE_SHARED &&
                       (ts_has_word(each, TS_WORD_ADD) || ts_has_word(each, TS_WORD_INC));
    }
}

tilesim_status ts_ptx_find_steering(ts_arena *scratch, ts_function *function,
                                    tilesim_error **error) {
    bool *steers;
    int *written_in;
    TS_NEW(scratch, steers, function->register_count + TS_SPACE_CALL + 1);
    TS_NEW(scratch, written_in, function->register_count);
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = function->instruction_count - 1; i >= 0; i--)
            changed |= spread(&function->instructions[i], steers, function->register_count);
    }
    for (int i = 0; i < function->instruction_count; i++)
        function->instructions[i].sees_others =
            function->instructions[i].steers && sees_other_threads(&function->instructions[i]);
    for (int i = 1; i < function->loop_count; i++)
        classify(function, i, written_in);
    return TILESIM_OK;
}
