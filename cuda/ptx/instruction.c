/* An instruction's operands. */
#include "ptx/reader.h"

enum { MOST_OPERANDS = 48 };

/* Every clock is the same one, which counts the warp's instructions. */
static const struct {
    const char *name;
    ts_special plane;
} specials[] = {
#define SPECIAL(identifier, name) {name, TS_SPECIAL_##identifier},
#include "ptx/specials.def"
#undef SPECIAL
    {"%clock", TS_SPECIAL_CLOCK},
    {"%clock_hi", TS_SPECIAL_CLOCK_HIGH},
    {"%globaltimer", TS_SPECIAL_CLOCK},
    {"%globaltimer_lo", TS_SPECIAL_CLOCK},
    {"%globaltimer_hi", TS_SPECIAL_CLOCK_HIGH}};

typedef struct {
    ts_ptx_reader *reader;
    ts_instruction *instruction;
    ts_operand operands[MOST_OPERANDS];
    int addresses;
    bool names_local; /* its address is a local variable's or a call's parameter's name */
} parser;

static tilesim_status add_constant(ts_ptx_reader *reader, uint64_t value, ts_operand *operand,
                                   tilesim_error **error) {
    int constant;
    TS_TRY(ts_ptx_add_constant(reader, value, true, &constant, error));
    *operand = ts_constant_operand(constant);
    return TILESIM_OK;
}

static tilesim_status read_immediate(parser *self, ts_operand *operand, tilesim_error **error) {
    const ts_instruction *instruction = self->instruction;
    bool converts = instruction->opcode == TS_PTX_CVT || instruction->opcode == TS_PTX_SET;
    ts_type type = instruction->types[converts];
    ts_ptx_number number = {.bits = TS_LANES};
    if (!ts_ptx_accept(&self->reader->in, "WARP_SZ"))
        TS_TRY(ts_ptx_literal(&self->reader->in, &number, error));
    return add_constant(self->reader,
                        type == TS_TYPE_PRED ? -(uint64_t)(number.bits != 0)
                        : type == TS_TYPE_F32 || type == TS_TYPE_F64
                            ? ts_ptx_as_float(number, ts_types[type].bytes)
                            : number.bits,
                        operand, error);
}

/* The value is `*operand` plus `*offset`. */
static tilesim_status read_value(parser *self, ts_operand *operand, int64_t *offset,
                                 tilesim_error **error) {
    ts_ptx_reader *reader = self->reader;
    ts_ptx_scanner *in = &reader->in;
    ts_module *module = reader->module;
    ts_ptx_symbol symbol;
    *offset = 0;
    if (in->kind != TS_TOKEN_NAME || ts_ptx_is(in, "WARP_SZ"))
        return read_immediate(self, operand, error);
    for (int i = 0; i < TS_COUNT(specials); i++)
        if (ts_ptx_accept(in, specials[i].name)) {
            *operand = ts_plane_operand(TS_IN_SPECIALS, (int)specials[i].plane, false);
            return TILESIM_OK;
        }
    TS_TRY(ts_ptx_read_symbol(reader, &symbol, error));
    *offset = symbol.place.offset;
    self->names_local |= symbol.kind == TS_NAMES_LOCAL;
    switch (symbol.kind) {
    case TS_NAMES_REGISTER:
        *operand = (ts_operand){.bank = TS_IN_FRAME,
                                .is_wide = symbol.is_wide,
                                .is_predicate = symbol.is_predicate,
                                .reg = symbol.index};
        break;
    case TS_NAMES_LOCAL:
        *operand = ts_plane_operand(TS_IN_FRAME, TS_FRAME_LOCAL_BASE, true);
        break;
    case TS_NAMES_KERNEL_PARAM:
        *operand = ts_plane_operand(TS_IN_SPECIALS, TS_SPECIAL_PARAMS, true);
        break;
    case TS_NAMES_VARIABLE:
        *operand = ts_constant_operand(module->variables[symbol.index].constant);
        TS_PUSH(&module->arena, reader->function->variables, reader->function->variable_count,
                symbol.index);
        break;
    case TS_NAMES_FUNCTION:
        module->functions[symbol.index]->is_addressed = true;
        return add_constant(reader, ts_function_address(symbol.index), operand, error);
    }
    return TILESIM_OK;
}

static tilesim_status add_operand(parser *self, ts_operand operand, tilesim_error **error) {
    if (self->instruction->operand_count == MOST_OPERANDS)
        return TS_PTX_UNEXPECTED(&self->reader->in, "the end of the operands");
    self->operands[self->instruction->operand_count++] = operand;
    return TILESIM_OK;
}

static tilesim_status read_sum(parser *self, int64_t *offset, tilesim_error **error) {
    ts_ptx_scanner *in = &self->reader->in;
    ts_operand operand;
    ts_ptx_number number = {0};
    TS_TRY(read_value(self, &operand, offset, error));
    if (ts_ptx_accept(in, "+") || ts_ptx_is(in, "-"))
        TS_TRY(ts_ptx_literal(in, &number, error));
    *offset = (int64_t)((uint64_t)*offset + number.bits);
    return add_operand(self, operand, error);
}

static tilesim_status read_scalar(parser *self, tilesim_error **error) {
    ts_instruction *instruction = self->instruction;
    ts_operand constant;
    int64_t offset;
    instruction->negates_last |= ts_ptx_accept(&self->reader->in, "!");
    TS_TRY(read_sum(self, &offset, error));
    if (!offset)
        return TILESIM_OK;
    if (instruction->opcode == TS_PTX_CVTA) {
        instruction->offsets[0] = offset;
        return TILESIM_OK;
    }
    if (instruction->opcode != TS_PTX_MOV)
        return TS_PTX_UNEXPECTED(&self->reader->in, "a register");
    instruction->opcode = TS_PTX_ADD;
    TS_TRY(add_constant(self->reader, (uint64_t)offset, &constant, error));
    return add_operand(self, constant, error);
}

static tilesim_status read_operand(parser *self, tilesim_error **error) {
    ts_ptx_scanner *in = &self->reader->in;
    if (self->addresses < 2 && ts_ptx_accept(in, "[")) {
        TS_TRY(read_sum(self, &self->instruction->offsets[self->addresses++], error));
        return ts_ptx_expect(in, "]", error);
    }
    bool is_list = ts_ptx_accept(in, "{");
    do
        TS_TRY(read_scalar(self, error));
    while (ts_ptx_accept(in, is_list ? "," : "|"));
    return is_list ? ts_ptx_expect(in, "}", error) : TILESIM_OK;
}

tilesim_status ts_ptx_read_target(ts_ptx_reader *reader, int **targets, int *count,
                                  tilesim_error **error) {
    ts_ptx_label_use use = {.scope = reader->scope};
    TS_TRY(ts_ptx_name(&reader->in, &reader->scratch, &use.name, error));
    TS_PUSH(&reader->module->arena, *targets, *count, reader->label_use_count);
    TS_PUSH(&reader->scratch, reader->label_uses, reader->label_use_count, use);
    return TILESIM_OK;
}

/* After the opening parenthesis. */
static tilesim_status read_arguments(parser *self, tilesim_error **error) {
    ts_ptx_reader *reader = self->reader;
    ts_instruction *call = self->instruction;
    while (!ts_ptx_accept(&reader->in, ")")) {
        ts_ptx_symbol symbol;
        TS_TRY(ts_ptx_read_symbol(reader, &symbol, error));
        if (symbol.kind != TS_NAMES_LOCAL)
            return TS_PTX_BAD(&reader->in,
                              "a call passes a register; pass it in a .param, as nvcc does");
        TS_PUSH(&reader->module->arena, call->arguments, call->argument_count, symbol.place);
        ts_ptx_accept(&reader->in, ",");
    }
    return TILESIM_OK;
}

static tilesim_status read_call(parser *self, tilesim_error **error) {
    ts_ptx_reader *reader = self->reader;
    ts_ptx_scanner *in = &reader->in;
    ts_instruction *call = self->instruction;
    ts_ptx_symbol callee;
    if (ts_ptx_accept(in, "(")) {
        TS_TRY(read_arguments(self, error));
        TS_TRY(ts_ptx_expect(in, ",", error));
        call->has_result = call->argument_count;
    }
    TS_TRY(ts_ptx_read_symbol(reader, &callee, error));
    if (callee.kind == TS_NAMES_FUNCTION)
        call->callee = reader->module->functions[callee.index];
    else if (callee.kind == TS_NAMES_REGISTER)
        TS_TRY(add_operand(
            self, (ts_operand){.bank = TS_IN_FRAME, .is_wide = callee.is_wide, .reg = callee.index},
            error));
    else
        return TS_PTX_UNEXPECTED(in, "a function");
    while (ts_ptx_accept(in, ","))
        if (ts_ptx_accept(in, "("))
            TS_TRY(read_arguments(self, error));
        else
            ts_ptx_next(in);
    return TILESIM_OK;
}

static tilesim_status read_operands(parser *self, tilesim_error **error) {
    ts_ptx_scanner *in = &self->reader->in;
    ts_instruction *instruction = self->instruction;
    ts_opcode opcode = instruction->opcode;
    if (opcode == TS_PTX_CALL)
        return read_call(self, error);
    if (opcode == TS_PTX_BRX) {
        TS_TRY(read_scalar(self, error));
        TS_TRY(ts_ptx_expect(in, ",", error));
    }
    if (opcode == TS_PTX_BRA || opcode == TS_PTX_BRX)
        return ts_ptx_read_target(self->reader, &instruction->targets, &instruction->target_count,
                                  error);
    for (bool is_first = true; !ts_ptx_is(in, ";") && (is_first || ts_ptx_accept(in, ","));
         is_first = false) {
        TS_TRY(read_operand(self, error));
        if (is_first && ts_ptx_has_result(instruction))
            instruction->results = instruction->operand_count;
    }
    for (int i = 0; i < instruction->results; i++)
        if (self->operands[i].reg < 0 &&
            (self->operands[i].bank != TS_IN_SPECIALS ||
             self->operands[i].offset != TS_SPECIAL_SINK * sizeof(ts_plane)))
            return TS_PTX_BAD(in, "a result is not a register; check the PTX with ptxas");
    return TILESIM_OK;
}

tilesim_status ts_ptx_read_guard(ts_ptx_reader *reader, ts_instruction *instruction,
                                 tilesim_error **error) {
    int64_t offset;
    if (!(instruction->is_guarded = ts_ptx_accept(&reader->in, "@")))
        return TILESIM_OK;
    instruction->guard_is_negated = ts_ptx_accept(&reader->in, "!");
    return read_value(&(parser){.reader = reader, .instruction = instruction}, &instruction->guard,
                      &offset, error);
}

tilesim_status ts_ptx_read_instruction(ts_ptx_reader *reader, const char *name,
                                       ts_instruction *instruction, tilesim_error **error) {
    parser self = {.reader = reader, .instruction = instruction};
    TS_TRY(ts_ptx_decode(reader, name, instruction, error));
    TS_TRY(read_operands(&self, error));
    TS_NEW(&reader->module->arena, instruction->operands,
           instruction->operand_count + TS_SPARE_OPERANDS);
    memcpy(instruction->operands, self.operands,
           (size_t)instruction->operand_count * sizeof *self.operands);
    bool accesses = instruction->opcode >= TS_PTX_LD && instruction->opcode <= TS_PTX_WMMA_STORE;
    instruction->site = accesses ? reader->module->site_count++ : -1;
    if (accesses && ts_has_word(instruction, TS_WORD_PARAM))
        instruction->space = self.names_local              ? TS_SPACE_CALL
                             : reader->function->is_kernel ? TS_SPACE_CONSTANT
                                                           : TS_SPACE_LOCAL;
    TS_TRY(ts_ptx_check_operands(reader, name, instruction, error));
    return ts_ptx_expect(&reader->in, ";", error);
}
