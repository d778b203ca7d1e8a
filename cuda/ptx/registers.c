/* Giving registers their planes, by a linear scan.
 *
 * PTX has a register for every value, and a warp's would not fit in the host's caches. One that is
 * written and used up within a block gives its planes back at once. Any other keeps them from its
 * first mention to its last, and through every loop that those touch. */
#include "ptx/reader.h"

enum { LEAST_REGISTERS = 16, SPARE_REGISTERS = 4, MOST_REGISTERS = 255 };

typedef struct {
    int first, last; /* instructions */
    int plane;
    int next_begun, next_ended; /* other registers, plus 1, that do so at the same instruction */
    bool is_used, is_wide, is_carried, is_free; /* the last: a GPU needs no register for it */
} life;

static void mention(const ts_function *function, life *lives, const ts_operand *operand, int at,
                    bool overwrites) {
    if (operand->reg < 0)
        return;
    const ts_instruction *instruction = &function->instructions[at];
    life *own = &lives[operand->reg];
    if (!own->is_used)
        *own = (life){.first = at,
                      .is_used = true,
                      .is_wide = operand->is_wide,
                      .is_carried = !overwrites,
                      .is_free = operand->is_predicate || ts_reads_param(instruction)};
    own->last = at;
    own->is_carried |= function->instructions[own->first].block != instruction->block;
}

static int outermost_loop(const ts_function *function, int instruction, int apart_from) {
    int found = 0;
    for (int loop = function->blocks[function->instructions[instruction].block].loop;
         loop && (apart_from < 0 ||
                  !ts_is_in_loop(&function->loops[loop], function->instructions[apart_from].block));
         loop = function->loops[loop].parent)
        found = loop;
    return found;
}

/* To be `safe` it takes every loop around either end. Otherwise it takes those that it enters. */
static life widened(const ts_function *function, life own, bool safe) {
    int before = own.is_carried && safe ? outermost_loop(function, own.first, -1) : 0,
        after = own.is_carried ? outermost_loop(function, own.last, safe ? -1 : own.first) : 0;
    if (before)
        own.first = function->blocks[function->loops[before].header].first;
    if (after)
        own.last = function->blocks[function->loops[after].latch].first - 1;
    return own;
}

static tilesim_status estimate(ts_arena *scratch, ts_function *function, const life *lives,
                               tilesim_error **error) {
    int *changes, live = 0, most = 0;
    TS_NEW(scratch, changes, function->instruction_count + 1);
    for (int i = 0; i < function->register_count; i++) {
        if (!lives[i].is_used || lives[i].is_free)
            continue;
        life own = widened(function, lives[i], false);
        changes[own.first] += 1 + own.is_wide;
        changes[own.last] -= 1 + own.is_wide;
    }
    for (int i = 0; i < function->instruction_count; i++) {
        live += changes[i];
        most = TS_MAX(most, live);
    }
    function->estimated_registers =
        TS_MIN(TS_MAX(most + SPARE_REGISTERS, LEAST_REGISTERS), MOST_REGISTERS);
    return TILESIM_OK;
}

static tilesim_status scan(ts_arena *scratch, ts_function *function, life *lives,
                           tilesim_error **error) {
    int *begun, *ended, *spare[2], spare_count[2] = {0}, planes = TS_FRAME_REGISTERS;
    TS_NEW(scratch, begun, function->instruction_count);
    TS_NEW(scratch, ended, function->instruction_count);
    for (int wide = 0; wide < 2; wide++)
        TS_NEW(scratch, spare[wide], function->register_count);
    for (int i = 0; i < function->register_count; i++) {
        if (!lives[i].is_used)
            continue;
        lives[i] = widened(function, lives[i], true);
        lives[i].next_begun = begun[lives[i].first];
        lives[i].next_ended = ended[lives[i].last];
        begun[lives[i].first] = ended[lives[i].last] = i + 1;
    }
    for (int at = 0; at < function->instruction_count; at++) {
        for (int i = begun[at]; i; i = lives[i - 1].next_begun) {
            life *own = &lives[i - 1];
            if (spare_count[own->is_wide]) {
                own->plane = spare[own->is_wide][--spare_count[own->is_wide]];
            } else {
                own->plane = planes;
                planes += 1 + own->is_wide;
            }
        }
        for (int i = ended[at]; i; i = lives[i - 1].next_ended)
            spare[lives[i - 1].is_wide][spare_count[lives[i - 1].is_wide]++] = lives[i - 1].plane;
    }
    /* One more, for an instruction that takes the last register to be wide. */
    function->frame_bytes = (uint32_t)(planes + 1) * (uint32_t)sizeof(ts_plane);
    return TILESIM_OK;
}

static void place(const life *lives, ts_operand *operand) {
    if (operand->reg >= 0)
        operand->offset = (uint32_t)lives[operand->reg].plane * (uint32_t)sizeof(ts_plane);
}

tilesim_status ts_ptx_place_registers(ts_arena *scratch, ts_function *function,
                                      tilesim_error **error) {
    life *lives;
    TS_NEW(scratch, lives, function->register_count);
    for (int at = 0; at < function->instruction_count; at++) {
        const ts_instruction *each = &function->instructions[at];
        if (each->is_guarded)
            mention(function, lives, &each->guard, at, false);
        for (int i = each->operand_count - 1; i >= 0; i--)
            mention(function, lives, &each->operands[i], at,
                    i < each->results && !each->is_guarded);
    }
    TS_TRY(estimate(scratch, function, lives, error));
    TS_TRY(scan(scratch, function, lives, error));
    for (int at = 0; at < function->instruction_count; at++) {
        ts_instruction *each = &function->instructions[at];
        if (each->is_guarded)
            place(lives, &each->guard);
        for (int i = 0; i < each->operand_count; i++)
            place(lives, &each->operands[i]);
    }
    return TILESIM_OK;
}
