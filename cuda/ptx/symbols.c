/* Names in nested scopes, and the pool of constants. */
#include "ptx/reader.h"

#include <inttypes.h>
#include <stdlib.h>

const ts_type_info ts_types[TS_TYPES] = {
#define TYPE(identifier, name, kind, bytes, element) {name, TS_##kind, bytes, TS_TYPE_##element},
#include "ptx/types.def"
#undef TYPE
};

ts_type ts_ptx_find_type(const char *word) {
    for (ts_type type = TS_TYPE_NONE + 1; type < TS_TYPES; type++)
        if (ts_equal(ts_types[type].name, word))
            return type;
    return TS_TYPE_NONE;
}

tilesim_status ts_ptx_declare(ts_ptx_reader *reader, ts_ptx_symbol symbol, tilesim_error **error) {
    symbol.shadowed = ts_names_find(&reader->symbol_names, symbol.name);
    TS_NEED(
        ts_names_put(&reader->symbol_names, &reader->scratch, symbol.name, reader->symbol_count));
    TS_PUSH(&reader->scratch, reader->symbols, reader->symbol_count, symbol);
    return TILESIM_OK;
}

tilesim_status ts_ptx_forget(ts_ptx_reader *reader, int count, tilesim_error **error) {
    while (reader->symbol_count > count) {
        const ts_ptx_symbol *last = &reader->symbols[--reader->symbol_count];
        TS_NEED(ts_names_put(&reader->symbol_names, &reader->scratch, last->name, last->shadowed));
    }
    return TILESIM_OK;
}

static int find_in_range(const ts_ptx_reader *reader, const char *name, long *position) {
    size_t stem = strlen(name);
    while (stem && ts_is_digit(name[stem - 1]))
        stem--;
    int range = ts_names_find(&reader->symbol_names, ts_phrase_of("%.*s<", (int)stem, name).text);
    *position = strtol(name + stem, NULL, 10);
    return name[stem] && range >= 0 && *position < reader->symbols[range].count ? range : -1;
}

tilesim_status ts_ptx_read_symbol(ts_ptx_reader *reader, ts_ptx_symbol *symbol,
                                  tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    if (in->kind != TS_TOKEN_NAME)
        return TS_PTX_UNEXPECTED(in, "a name");
    const char *name = ts_text_string(&in->text);
    long position;
    int exact = ts_names_find(&reader->symbol_names, name),
        range = find_in_range(reader, name, &position);
    if (exact < 0 && range < 0)
        return TS_PTX_BAD(in,
                          "'%.60s' is neither declared nor a special register that tilesim has; "
                          "do without it",
                          name);
    *symbol = reader->symbols[TS_MAX(exact, range)];
    symbol->index += range > exact ? (int)position : 0;
    ts_ptx_next(in);
    return TILESIM_OK;
}

tilesim_status ts_ptx_add_constant(ts_ptx_reader *reader, uint64_t value, bool is_shared,
                                   int *constant, tilesim_error **error) {
    ts_module *module = reader->module;
    ts_phrase key = ts_phrase_of("%" PRIx64, value);
    if (is_shared && (*constant = ts_names_find(&reader->constant_names, key.text)) >= 0)
        return TILESIM_OK;
    *constant = module->constant_count;
    if (*constant == TS_PTX_MOST_REGISTERS)
        return TS_PTX_BAD(&reader->in, "the file has too many constants; split it");
    TS_PUSH(&module->arena, module->constant_values, module->constant_count, value);
    const char *kept = is_shared ? ts_strdup(&reader->scratch, key.text) : "";
    TS_NEED(kept && (!is_shared ||
                     ts_names_put(&reader->constant_names, &reader->scratch, kept, *constant)));
    return TILESIM_OK;
}
