#include "tiles/price.h"

#include <math.h>

#define HAS(word) ts_has_word(instruction, TS_WORD_##word)

typedef ts_instruction_price price;

typedef struct {
    const ts_instruction *definition, *user; /* the last of each */
    int definitions, uses, address_uses;     /* the last: in a 64-bit sum */
    bool is_stored;
} value;

typedef struct {
    const ts_function *function;
    value *values;
} context;

static price alu(double count) {
    return (price){.issue = count, .alu = count, .chain.pipe = fmin(count, 2)};
}
/* ptxas gives additions and moves to whichever pipe is less busy. */
static price either(double count) {
    return (price){.issue = count, .alu = count / 2, .fma = count, .chain.pipe = fmin(count, 2)};
}
static price integer_products(double count) {
    return (price){.issue = count, .fma = 2 * count, .chain.pipe = fmin(count, 3)};
}
static price special(double count) {
    return (price){.issue = count, .sfu = count, .chain.sfu = 1};
}
static price arithmetic(bool is_wide, double flops) {
    return is_wide ? (price){.issue = 1,
                             .fp64 = 1,
                             .chain.pipe = 2,
                             .f64_flops = flops,
                             .written_flops = flops}
                   : (price){.issue = 1,
                             .fma = 1,
                             .chain.pipe = 1,
                             .f32_flops = flops,
                             .written_flops = flops};
}

static const ts_instruction *definition_of(const context *self, const ts_operand *operand) {
    return operand->reg >= 0 && self->values[operand->reg].definitions == 1
               ? self->values[operand->reg].definition
               : NULL;
}

/* The one instruction that uses its result, if that is in the same block. */
static const ts_instruction *only_user(const context *self, const ts_instruction *instruction) {
    const value *own = instruction->results && instruction->operands->reg >= 0
                           ? &self->values[instruction->operands->reg]
                           : NULL;
    return own && own->uses == 1 && own->definitions == 1 && own->user->block == instruction->block
               ? own->user
               : NULL;
}

static const ts_operand *constant_of(const context *self, const ts_operand *operand) {
    const ts_instruction *definition = definition_of(self, operand);
    if (definition && definition->opcode == TS_PTX_MOV)
        operand = ts_source_of(definition, 0);
    return operand->bank == TS_IN_CONSTANTS ? operand : NULL;
}

static bool is_logic(ts_opcode opcode) {
    return opcode == TS_PTX_AND || opcode == TS_PTX_OR || opcode == TS_PTX_XOR ||
           opcode == TS_PTX_NOT;
}
static bool is_sum(const ts_instruction *instruction) {
    return instruction && (instruction->opcode == TS_PTX_ADD || instruction->opcode == TS_PTX_SUB);
}

/* Whether a sum or a logic instruction of three sources takes it in. That has room for one only. */
static bool is_absorbed(const context *self, const ts_instruction *instruction) {
    const ts_instruction *user = only_user(self, instruction);
    ts_opcode opcode = instruction->opcode;
    bool is_real = ts_is_float(instruction->types[0]);
    if (is_logic(opcode)
            ? !user || !is_logic(user->opcode)
            : !is_sum(user) || ts_is_float(user->types[0]) != is_real ||
                  (is_real && (opcode != TS_PTX_MUL || HAS(RN) || ts_has_word(user, TS_WORD_RN))))
        return false;
    const ts_instruction *first = definition_of(self, ts_source_of(user, 0));
    if (first && first != instruction && first->opcode == opcode && only_user(self, first))
        return false;
    /* In a run of sums, every second one is taken in. */
    const ts_instruction *before = definition_of(self, ts_source_of(instruction, 0));
    return !(is_sum(instruction) || is_logic(opcode)) || !before || before->opcode != opcode ||
           !only_user(self, before);
}

static bool only_offsets_addresses(const context *self, const ts_instruction *instruction) {
    const value *own =
        instruction->operands->reg >= 0 ? &self->values[instruction->operands->reg] : NULL;
    return own && own->uses == own->address_uses;
}

static price of_division(const context *self, const ts_instruction *instruction, bool is_wide) {
    double more = instruction->opcode == TS_PTX_REM;
    if (constant_of(self, ts_source_of(instruction, 1)))
        return integer_products((is_wide ? 12 : 3) + more);
    const ts_instruction *divisor = definition_of(self, ts_source_of(instruction, 1));
    bool is_hoisted = divisor && self->function->blocks[divisor->block].loop !=
                                     self->function->blocks[instruction->block].loop;
    double count =
        is_wide ? 70
                : (ts_types[instruction->types[0]].kind == TS_SIGNED ? 22 : 17) - 8 * is_hoisted;
    return (price){.issue = count,
                   .fma = count * 0.8,
                   .alu = count / 2,
                   .sfu = is_hoisted && !is_wide ? 0 : 3,
                   .chain = {count * 0.55, is_hoisted && !is_wide ? 0 : 3, 0}};
}

static price of_integer(const context *self, const ts_instruction *instruction) {
    bool is_wide = ts_type_bytes(instruction) == 8;
    double words = 1 + is_wide;
    const ts_instruction *second = definition_of(self, ts_source_of(instruction, 1));
    switch (instruction->opcode) {
    case TS_PTX_ADD:
    case TS_PTX_SUB:
        if (is_wide && second && second->opcode == TS_PTX_MUL && ts_has_word(second, TS_WORD_WIDE))
            return integer_products(1);
        return either(is_absorbed(self, instruction) ? 0 : words);
    case TS_PTX_MUL:
        if (HAS(WIDE) ? only_offsets_addresses(self, instruction)
                      : !is_wide && is_absorbed(self, instruction))
            return alu(0);
        return integer_products(is_wide ? (HAS(HI) ? 8 : 4) : 1);
    case TS_PTX_MAD:
        return integer_products(is_wide ? 4 : 1);
    case TS_PTX_DIV:
    case TS_PTX_REM:
        return of_division(self, instruction, is_wide);
    case TS_PTX_SHL:
        if (constant_of(self, ts_source_of(instruction, 1)))
            return either((is_wide ? only_offsets_addresses(self, instruction)
                                   : is_absorbed(self, instruction))
                              ? 0
                              : words);
        return alu(words);
    case TS_PTX_NEG:
        return either(is_absorbed(self, instruction) ? 0 : words);
    case TS_PTX_MIN:
    case TS_PTX_MAX:
        return alu(is_wide ? 4 : 1);
    case TS_PTX_POPC:
    case TS_PTX_CLZ:
    case TS_PTX_BFIND:
    case TS_PTX_BREV:
        return special(words);
    case TS_PTX_BFE:
    case TS_PTX_BFI:
        return alu(1.5);
    default:
        return alu(!is_logic(instruction->opcode)          ? words
                   : instruction->types[0] == TS_TYPE_PRED ? 0.3
                   : is_absorbed(self, instruction)        ? 0
                                                           : words);
    }
}

static bool is_power_of_two(const context *self, const ts_operand *operand, bool is_wide) {
    const ts_operand *constant = constant_of(self, operand);
    return constant &&
           !(ts_constant_value(self->function->module, constant) << (is_wide ? 12 : 41));
}

/* The exact functions refine the special unit's guess, and check for cases that it cannot take. */
static price of_function(const context *self, const ts_instruction *instruction, bool is_wide) {
    ts_opcode opcode = instruction->opcode;
    bool divides = opcode == TS_PTX_DIV;
    if (divides && is_power_of_two(self, ts_source_of(instruction, 1), is_wide))
        return arithmetic(is_wide, 1);
    price made = special(1);
    if (is_wide && (opcode != TS_PTX_RCP || !HAS(APPROX))) {
        made.f64_flops = divides ? 15 : opcode == TS_PTX_SQRT ? 13 : opcode == TS_PTX_RCP ? 10 : 8;
        made.f32_flops = divides ? 2 : 0;
        made.fp64 = ceil(made.f64_flops / 2) + (opcode == TS_PTX_SQRT);
        made.alu = 4;
        made.issue += made.fp64 + 8;
        made.chain.pipe = 2 * made.fp64 + 4;
    } else if (!HAS(APPROX) && !HAS(FULL)) {
        made.f32_flops = divides ? 10 : opcode == TS_PTX_SQRT ? 6 : 5;
        made.fma = ceil(made.f32_flops / 2);
        made.alu = 2;
        made.issue += made.fma + 5;
        made.chain.pipe = made.fma + 3;
    } else {
        made.f32_flops = divides || opcode == TS_PTX_SIN || opcode == TS_PTX_COS ? 1
                         : opcode == TS_PTX_RCP && !HAS(FTZ)                     ? 2
                                                                                 : 0;
        made.chain.pipe = made.fma =
            fmax(made.f32_flops, HAS(FTZ) || opcode == TS_PTX_TANH ? 0 : 2);
        made.alu = !HAS(FTZ);
        made.issue += made.fma + made.alu;
    }
    made.written_flops = 1;
    made.branches = !HAS(APPROX) && !HAS(FULL);
    return made;
}

static price of_real(const context *self, const ts_instruction *instruction) {
    ts_type type = ts_types[instruction->types[0]].element;
    bool is_wide = type == TS_TYPE_F64;
    double flops = instruction->opcode == TS_PTX_FMA || instruction->opcode == TS_PTX_MAD ? 2 : 1,
           elements = type == instruction->types[0] ? 1 : 2;
    price made = arithmetic(is_wide, flops * elements);
    switch (instruction->opcode) {
    case TS_PTX_ADD:
    case TS_PTX_SUB:
    case TS_PTX_MUL:
    case TS_PTX_MAD:
    case TS_PTX_FMA:
        made.f32_flops *= type == TS_TYPE_F32;
        made.fma *= type == TS_TYPE_F32 ? elements : 1;
        return is_absorbed(self, instruction) ? (price){.f32_flops = made.f32_flops,
                                                        .f64_flops = made.f64_flops,
                                                        .written_flops = made.written_flops}
                                              : made;
    case TS_PTX_NEG:
    case TS_PTX_ABS:
        /* Arithmetic takes these as part of an operand. For any other use they are a sum with 0. */
        made.written_flops = 0;
        made.f32_flops *= type == TS_TYPE_F32;
        return instruction->operands->reg >= 0 && self->values[instruction->operands->reg].is_stored
                   ? made
                   : alu(0);
    case TS_PTX_MIN:
    case TS_PTX_MAX:
        return is_wide ? (price){.issue = 5, .fp64 = 1, .alu = 3, .chain.pipe = 4} : alu(1);
    case TS_PTX_COPYSIGN:
    case TS_PTX_TESTP:
        return alu(1);
    default:
        return of_function(self, instruction, is_wide);
    }
}

static price of_conversion(const context *self, const ts_instruction *instruction) {
    ts_type to = instruction->types[0], from = instruction->types[1];
    const ts_instruction *source = definition_of(self, ts_source_of(instruction, 0));
    if (!ts_is_float(to) && !ts_is_float(from))
        return alu(ts_types[to].bytes <= ts_types[from].bytes || (source && ts_is_access(source))
                       ? 0
                       : 0.5);
    /* Arithmetic clamps its own result for nothing. */
    if (to == TS_TYPE_F32 && from == TS_TYPE_F32 && HAS(SAT))
        return source && only_user(self, source) &&
                       (is_sum(source) || source->opcode == TS_PTX_MUL ||
                        source->opcode == TS_PTX_FMA)
                   ? alu(0)
                   : (price){.issue = 1, .fma = 1, .chain.pipe = 1, .f32_flops = 1};
    if (to == TS_TYPE_F64 || from == TS_TYPE_F64)
        return special(1);
    /* Narrow floats, and 32-bit integers on their way to f32, have instructions in the pipes. */
    return (ts_is_float(to) && ts_is_float(from) && to != from) ||
                   (to == TS_TYPE_F32 && ts_types[from].bytes == 4 && !ts_is_float(from))
               ? alu(1)
               : special(1);
}

static price of_move(const context *self, const ts_instruction *instruction) {
    const ts_operand *source = ts_source_of(instruction, 0);
    size_t plane = source->offset / sizeof(ts_plane);
    if (source->bank == TS_IN_SPECIALS)
        return plane <= TS_SPECIAL_TID_Z ||
                       (plane >= TS_SPECIAL_CTAID_X && plane <= TS_SPECIAL_CTAID_Z) ||
                       plane == TS_SPECIAL_LANEID
                   ? (price){.issue = 1, .chain.sfu = 1}
                   : (price){.issue = 0.5};
    if (instruction->operand_count > 2)
        return alu(ts_type_bytes(instruction) == 8 ? 0 : 0.5);
    price made = either(definition_of(self, instruction->operands)
                            ? 0
                            : (source->reg < 0 ? 0.8 : 0.3) * (1 + instruction->operands->is_wide));
    made.chain.pipe = 0;
    return made;
}

static price of_product(const ts_instruction *instruction) {
    double products = (double)instruction->shape[0] * instruction->shape[1] * instruction->shape[2];
    return (price){.chain.sfu = 1, .tensor_flops = 2 * products};
}

static price of_access(const context *self, const ts_instruction *instruction) {
    if (instruction->space == TS_SPACE_CALL)
        return either(0.5);
    if (ts_reads_param(instruction) || (instruction->space == TS_SPACE_CONSTANT &&
                                        constant_of(self, ts_source_of(instruction, 0))))
        return (price){.issue = 0.5};
    return (price){.issue = 1,
                   .is_unused = instruction->opcode == TS_PTX_ATOM &&
                                (instruction->operands->reg < 0 ||
                                 !self->values[instruction->operands->reg].uses)};
}

static price price_of(const context *self, const ts_instruction *instruction) {
    ts_opcode opcode = instruction->opcode;
    bool is_wide = ts_type_bytes(instruction) == 8;
    if (ts_is_access(instruction))
        return of_access(self, instruction);
    switch (opcode) {
    case TS_PTX_MOV:
        return of_move(self, instruction);
    case TS_PTX_CVT:
        return of_conversion(self, instruction);
    case TS_PTX_CVTA:
        return alu(0);
    case TS_PTX_SETP:
        return instruction->types[0] == TS_TYPE_F64 ? arithmetic(true, 0) : alu(1 + is_wide);
    case TS_PTX_SET:
    case TS_PTX_SELP:
    case TS_PTX_SLCT:
        return alu(1 + is_wide);
    case TS_PTX_MMA:
    case TS_PTX_WMMA_MMA:
        return of_product(instruction);
    case TS_PTX_SHFL:
    case TS_PTX_MOVMATRIX:
    case TS_PTX_REDUX:
    case TS_PTX_MATCH:
        return (price){.issue = 1, .shuffle = opcode == TS_PTX_MATCH ? 8 : 1, .chain.shared = 1};
    case TS_PTX_BRA:
        return instruction->is_guarded ? (price){.issue = 1.2, .chain.pipe = 4}
                                       : (price){.issue = 0.5, .chain.pipe = 1};
    case TS_PTX_BRX:
    case TS_PTX_CALL:
        return (price){.issue = 3, .chain.pipe = 6};
    default:
        return opcode > TS_PTX_TESTP                ? (price){.issue = 1, .chain.pipe = 1}
               : ts_is_float(instruction->types[0]) ? of_real(self, instruction)
                                                    : of_integer(self, instruction);
    }
}

static void note_use(value *values, const ts_operand *operand, const ts_instruction *user) {
    if (operand->reg < 0)
        return;
    values[operand->reg].uses++;
    values[operand->reg].address_uses += user->opcode == TS_PTX_ADD && ts_type_bytes(user) == 8;
    values[operand->reg].is_stored |= ts_is_store(user);
    values[operand->reg].user = user;
}

tilesim_status ts_price_function(ts_arena *arena, const ts_function *function, price **prices,
                                 tilesim_error **error) {
    context self = {.function = function};
    TS_NEW(arena, self.values, function->register_count);
    TS_NEW(arena, *prices, function->instruction_count);
    for (const ts_instruction *each = function->instructions;
         each < function->instructions + function->instruction_count; each++) {
        if (each->is_guarded)
            note_use(self.values, &each->guard, each);
        for (int i = 0; i < each->operand_count; i++) {
            int reg = each->operands[i].reg;
            if (i >= each->results) {
                note_use(self.values, &each->operands[i], each);
            } else if (reg >= 0) {
                self.values[reg].definitions++;
                self.values[reg].definition = each;
            }
        }
    }
    for (int i = 0; i < function->instruction_count; i++)
        (*prices)[i] = price_of(&self, &function->instructions[i]);
    return TILESIM_OK;
}
