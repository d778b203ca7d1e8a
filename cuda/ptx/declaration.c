/* Declarations of registers, of local memory and parameters, and of variables with their values. */
#include "ptx/reader.h"

#include <stdlib.h>

enum { MOST_ALIGNMENT = 1 << 16, VARIABLE_ALIGNMENT = 256 };
#define MOST_VARIABLE_BYTES (UINT64_C(1) << 36)

typedef struct {
    const char *name;
    ts_type type;
    uint64_t bytes, alignment;
    bool is_unsized;
} shape;

static tilesim_status read_type(ts_ptx_scanner *in, shape *made, tilesim_error **error) {
    uint64_t vector = 1, alignment = 0;
    bool of_pointee = false;
    *made = (shape){0};
    while (in->kind == TS_TOKEN_DIRECTIVE) {
        const char *word = ts_text_string(&in->text) + 1;
        if (ts_ends_with(word, "ref"))
            return TS_PTX_BAD(in, "textures and surfaces are not supported; use plain loads");
        made->type = made->type ? made->type : ts_ptx_find_type(word);
        vector = ts_equal(word, "v2") ? 2 : ts_equal(word, "v4") ? 4 : vector;
        of_pointee |= ts_equal(word, "ptr");
        if (ts_ptx_accept(in, ".attribute"))
            ts_ptx_skip_past(in, ")");
        else if (ts_ptx_accept(in, ".align"))
            TS_TRY(ts_ptx_count(in, MOST_ALIGNMENT, &alignment, error));
        else
            ts_ptx_next(in);
    }
    if (!made->type)
        return TS_PTX_BAD(
            in, "a declaration has a type that is not supported; use one of up to 64 bits");
    made->bytes = vector * (uint64_t)ts_types[made->type].bytes;
    made->alignment = TS_MAX(made->bytes, of_pointee ? 0 : alignment);
    return TILESIM_OK;
}

static tilesim_status read_shape(ts_ptx_reader *reader, ts_arena *arena, shape *made,
                                 tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    TS_TRY(read_type(in, made, error));
    TS_TRY(ts_ptx_name(in, arena, &made->name, error));
    while (ts_ptx_accept(in, "[")) {
        uint64_t count = 0;
        if (!(made->is_unsized = ts_ptx_is(in, "]")))
            TS_TRY(ts_ptx_count(in, MOST_VARIABLE_BYTES / TS_MAX(made->bytes, 1), &count, error));
        made->bytes *= count;
        TS_TRY(ts_ptx_expect(in, "]", error));
    }
    return TILESIM_OK;
}

tilesim_status ts_ptx_read_registers(ts_ptx_reader *reader, tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    ts_function *function = reader->function;
    shape made;
    TS_TRY(read_type(in, &made, error));
    if (made.bytes != (uint64_t)ts_types[made.type].bytes)
        return TS_PTX_BAD(in, "vector registers are not supported; declare each element");
    do {
        ts_ptx_symbol symbol = {.kind = TS_NAMES_REGISTER,
                                .index = function->register_count,
                                .is_wide = made.bytes == 8,
                                .is_predicate = made.type == TS_TYPE_PRED};
        uint64_t count = 1;
        TS_TRY(ts_ptx_name(in, &reader->scratch, &symbol.name, error));
        if (ts_ptx_accept(in, "<")) {
            TS_TRY(ts_ptx_count(in, TS_PTX_MOST_REGISTERS, &count, error));
            TS_TRY(ts_ptx_expect(in, ">", error));
            TS_NEED(symbol.name =
                        ts_strdup(&reader->scratch, ts_phrase_of("%s<", symbol.name).text));
        }
        symbol.count = (int)count;
        if ((function->register_count += symbol.count) > TS_PTX_MOST_REGISTERS)
            return TS_PTX_BAD(in, "a function has over %d registers; split it",
                              TS_PTX_MOST_REGISTERS);
        TS_TRY(ts_ptx_declare(reader, symbol, error));
    } while (ts_ptx_accept(in, ","));
    return ts_ptx_expect(in, ";", error);
}

tilesim_status ts_ptx_read_local(ts_ptx_reader *reader, ts_ptx_symbol_kind kind, ts_param *place,
                                 tilesim_error **error) {
    ts_function *function = reader->function;
    uint32_t *used_bytes = kind == TS_NAMES_LOCAL ? &reader->local_bytes : &function->param_bytes;
    shape made;
    TS_TRY(read_shape(reader, &reader->scratch, &made, error));
    uint64_t offset = ts_align(*used_bytes, made.alignment);
    if (offset + made.bytes > TS_PTX_MOST_LOCAL_BYTES)
        return TS_PTX_BAD(&reader->in, "a thread has over 512 KiB of its own; use smaller arrays");
    *place = (ts_param){(uint32_t)offset, (uint32_t)made.bytes};
    *used_bytes = place->offset + place->bytes;
    function->local_bytes = TS_MAX(function->local_bytes, reader->local_bytes);
    return ts_ptx_declare(reader, (ts_ptx_symbol){.name = made.name, .kind = kind, .place = *place},
                          error);
}

/* A name, perhaps in generic() and with an offset. */
static tilesim_status read_address(ts_ptx_reader *reader, ts_ptx_patch *patch, uint64_t *value,
                                   tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    ts_ptx_symbol symbol;
    bool is_wrapped = ts_ptx_accept(in, "generic") && ts_ptx_accept(in, "(");
    TS_TRY(ts_ptx_read_symbol(reader, &symbol, error));
    if (is_wrapped)
        TS_TRY(ts_ptx_expect(in, ")", error));
    if (ts_ptx_accept(in, "+"))
        TS_TRY(ts_ptx_count(in, UINT64_MAX, &patch->addend, error));
    *value = ts_function_address(symbol.index) >> patch->shift;
    patch->target = symbol.index;
    if (symbol.kind == TS_NAMES_FUNCTION)
        reader->module->functions[symbol.index]->is_addressed = true;
    else if (symbol.kind == TS_NAMES_VARIABLE)
        TS_PUSH(&reader->scratch, reader->patches, reader->patch_count, *patch);
    return TILESIM_OK;
}

static tilesim_status read_value(ts_ptx_reader *reader, ts_type type, ts_ptx_patch patch,
                                 uint64_t *value, tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    ts_ptx_number number;
    if (in->kind == TS_TOKEN_NAME)
        return read_address(reader, &patch, value, error);
    TS_TRY(ts_ptx_literal(in, &number, error));
    *value = ts_ptx_as_float(number, ts_is_float(type) ? patch.bytes : 0);
    if (!number.bits || !ts_ptx_accept(in, "("))
        return TILESIM_OK;
    /* The number was a mask, which picks one byte of an address. */
    patch.shift = __builtin_ctzll(number.bits);
    TS_TRY(read_address(reader, &patch, value, error));
    return ts_ptx_expect(in, ")", error);
}

static tilesim_status read_values(ts_ptx_reader *reader, int index, ts_type type,
                                  tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    const ts_variable *variable = &reader->module->variables[index];
    ts_ptx_patch patch = {.variable = index, .bytes = ts_types[type].bytes};
    while (!ts_ptx_is(in, ";")) {
        uint64_t value;
        if (ts_ptx_accept(in, "{") || ts_ptx_accept(in, "}") || ts_ptx_accept(in, ","))
            continue;
        if (!variable->data || patch.at + (uint64_t)patch.bytes > variable->bytes)
            return TS_PTX_UNEXPECTED(in, "the end of the values");
        TS_TRY(read_value(reader, type, patch, &value, error));
        memcpy(variable->data + patch.at, &value, (size_t)patch.bytes);
        patch.at += (uint64_t)patch.bytes;
    }
    return TILESIM_OK;
}

static tilesim_status define(ts_module *module, ts_variable *variable, const shape *made,
                             tilesim_error **error) {
    variable->is_defined = true;
    variable->bytes = made->bytes;
    variable->alignment = (uint32_t)made->alignment;
    if (variable->space == TS_SPACE_SHARED)
        return TILESIM_OK;
    uint64_t alignment = TS_MAX(made->alignment, VARIABLE_ALIGNMENT);
    char *room;
    TS_NEW(&module->arena, room, made->bytes + 2 * alignment);
    variable->data = room + (alignment - (uintptr_t)room % alignment);
    return TILESIM_OK;
}

tilesim_status ts_ptx_read_variable(ts_ptx_reader *reader, ts_address_space space, bool is_linked,
                                    bool is_extern, tilesim_error **error) {
    ts_module *module = reader->module;
    shape made;
    TS_TRY(read_shape(reader, &module->arena, &made, error));
    int known = ts_names_find(&module->variable_names, made.name), index = is_linked ? known : -1;
    if (index < 0) {
        ts_variable added = {.name = made.name, .space = space, .alignment = 1};
        index = module->variable_count;
        TS_TRY(ts_ptx_add_constant(reader, 0, false, &added.constant, error));
        TS_PUSH(&module->arena, module->variables, module->variable_count, added);
        TS_NEED(known >= 0 ||
                ts_names_put(&module->variable_names, &module->arena, made.name, index));
    }
    ts_variable *variable = &module->variables[index];
    variable->is_dynamic |= space == TS_SPACE_SHARED && made.is_unsized;
    if (!variable->is_defined && (!is_extern || variable->is_dynamic))
        TS_TRY(define(module, variable, &made, error));
    TS_TRY(ts_ptx_declare(
        reader, (ts_ptx_symbol){.name = made.name, .kind = TS_NAMES_VARIABLE, .index = index},
        error));
    if (ts_ptx_accept(&reader->in, "="))
        TS_TRY(read_values(reader, index, made.type, error));
    return ts_ptx_expect(&reader->in, ";", error);
}
