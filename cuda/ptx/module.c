/* The top level of a text of PTX: its files, variables and functions. */
#include "ptx/reader.h"

#include <stdlib.h>

enum { MOST_FILES = 1 << 16 };

/* The names of the source files come last, and the lines that cite them before. */
static tilesim_status read_files(ts_ptx_reader *reader, const char *text, tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    for (const char *at = text; (at = strstr(at, ".file")); at++) {
        uint64_t index;
        if (at > text && !ts_is_blank(at[-1]))
            continue;
        in->at = at;
        ts_ptx_next(in);
        if (!ts_ptx_accept(in, ".file") || ts_ptx_count(in, MOST_FILES, &index, NULL) != TILESIM_OK)
            continue;
        while (reader->file_count <= (int)index)
            TS_PUSH(&reader->scratch, reader->files, reader->file_count, NULL);
        TS_NEED(reader->files[index] =
                    ts_strdup(&reader->module->arena, ts_text_string(&in->text)));
    }
    return TILESIM_OK;
}

/* After the opening parenthesis. */
static tilesim_status read_params(ts_ptx_reader *reader, bool of_result, tilesim_error **error) {
    ts_function *function = reader->function;
    while (!ts_ptx_accept(&reader->in, ")")) {
        ts_param place;
        TS_TRY(ts_ptx_expect(&reader->in, ".param", error));
        TS_TRY(ts_ptx_read_local(
            reader, function->is_kernel ? TS_NAMES_KERNEL_PARAM : TS_NAMES_LOCAL, &place, error));
        if (of_result)
            function->result = place;
        else
            TS_PUSH(&reader->module->arena, function->params, function->param_count, place);
        ts_ptx_accept(&reader->in, ",");
    }
    return TILESIM_OK;
}

static tilesim_status read_bounds(ts_ptx_reader *reader, tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    while (in->kind && !ts_ptx_is(in, "{") && !ts_ptx_is(in, ";")) {
        if (!ts_ptx_accept(in, ".maxntid") && !ts_ptx_accept(in, ".reqntid")) {
            ts_ptx_next(in);
            continue;
        }
        uint64_t threads = 1, along;
        do {
            TS_TRY(ts_ptx_count(in, UINT16_MAX, &along, error));
            threads = TS_MIN(threads * along, UINT16_MAX);
        } while (ts_ptx_accept(in, ","));
        reader->function->most_threads = (int)threads;
    }
    return TILESIM_OK;
}

/* The one that the name means already, or a new one. */
static tilesim_status find_function(ts_ptx_reader *reader, const char *name, bool is_linked,
                                    ts_function **function, tilesim_error **error) {
    ts_module *module = reader->module;
    int symbol = ts_names_find(&reader->symbol_names, name),
        known = ts_names_find(&module->function_names, name),
        index = symbol >= 0 && reader->symbols[symbol].kind == TS_NAMES_FUNCTION
                    ? reader->symbols[symbol].index
                : is_linked ? known
                            : -1;
    if (index < 0) {
        ts_function *added;
        index = module->function_count;
        TS_NEW(&module->arena, added, 1);
        *added = (ts_function){.module = module, .name = name, .index = index};
        TS_PUSH(&module->arena, module->functions, module->function_count, added);
        TS_NEED(known >= 0 || ts_names_put(&module->function_names, &module->arena, name, index));
    }
    *function = module->functions[index];
    return ts_ptx_declare(
        reader, (ts_ptx_symbol){.name = name, .kind = TS_NAMES_FUNCTION, .index = index}, error);
}

/* A body that cannot be read fails only the launches that need it. */
static tilesim_status read_definition(ts_ptx_reader *reader, tilesim_error **error) {
    ts_function *function = reader->function;
    tilesim_error *fault = NULL;
    tilesim_status status = ts_ptx_read_body(reader, &fault);
    function->is_defined = true;
    if (status != TILESIM_BAD_INPUT) {
        ts_error_pass(error, fault);
        return status;
    }
    ts_text why = {0};
    const char *message = tilesim_error_message(fault), *cause = strstr(message, ": ");
    if (reader->source.file && cause)
        ts_printf(&why, "%s:%d%s", reader->source.file, reader->source.line, cause);
    else
        ts_puts(&why, message);
    function->refusal = why.failed ? NULL : ts_strdup(&reader->module->arena, ts_text_string(&why));
    function->instruction_count = function->block_count = function->loop_count = 0;
    ts_text_release(&why);
    tilesim_error_destroy(fault);
    TS_NEED(function->refusal);
    while (reader->in.kind && reader->in.depth > 0)
        ts_ptx_next(&reader->in);
    return TILESIM_OK;
}

static tilesim_status read_function(ts_ptx_reader *reader, bool is_kernel, bool is_linked,
                                    tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in, start = *in;
    ts_function *known, made = {.module = reader->module, .is_kernel = is_kernel};
    /* The name is declared first, so that it outlives the result that is written before it. */
    bool has_result = ts_ptx_is(in, "(");
    if (has_result)
        ts_ptx_skip_past(in, ")");
    TS_TRY(ts_ptx_name(in, &reader->module->arena, &made.name, error));
    TS_TRY(find_function(reader, made.name, is_linked, &known, error));
    int symbols = reader->symbol_count;
    reader->function = &made;
    reader->local_bytes = 0;
    if (has_result) {
        *in = (ts_ptx_scanner){.at = start.at, .line = start.line, .text = in->text};
        ts_text_clear(&in->text);
        ts_ptx_next(in);
        TS_TRY(read_params(reader, true, error));
        ts_ptx_next(in);
    }
    if (ts_ptx_accept(in, "("))
        TS_TRY(read_params(reader, false, error));
    TS_TRY(read_bounds(reader, error));
    if (ts_ptx_accept(in, "{"))
        TS_TRY(read_definition(reader, error));
    made.index = known->index;
    made.is_addressed = known->is_addressed;
    if (!known->is_defined)
        *known = made;
    reader->function = NULL;
    return ts_ptx_forget(reader, symbols, error);
}

static tilesim_status read_item(ts_ptx_reader *reader, tilesim_error **error) {
    static const char *const spaces[] = {".global", ".shared", ".const", NULL};
    static const ts_address_space space_of[] = {TS_SPACE_GLOBAL, TS_SPACE_SHARED,
                                                TS_SPACE_CONSTANT};
    ts_ptx_scanner *in = &reader->in;
    bool is_extern = ts_ptx_accept(in, ".extern"),
         is_linked = is_extern || ts_ptx_accept(in, ".visible") || ts_ptx_accept(in, ".weak") ||
                     ts_ptx_accept(in, ".common"),
         is_kernel = ts_ptx_accept(in, ".entry");
    if (is_kernel || ts_ptx_accept(in, ".func"))
        return read_function(reader, is_kernel, is_linked, error);
    int space = ts_word_index(spaces, ts_text_string(&in->text));
    if (space >= 0) {
        ts_ptx_next(in);
        return ts_ptx_read_variable(reader, space_of[space], is_linked, is_extern, error);
    }
    if (ts_ptx_accept(in, ".section"))
        ts_ptx_skip_past(in, "}");
    else if (in->kind != TS_TOKEN_DIRECTIVE && !ts_ptx_is(in, ";"))
        return TS_PTX_UNEXPECTED(in, "a directive");
    else
        for (int line = in->line; in->kind && in->line == line;)
            ts_ptx_next(in);
    return TILESIM_OK;
}

static tilesim_status read_text(ts_ptx_reader *reader, const char *text, tilesim_error **error) {
    ts_ptx_scanner *in = &reader->in;
    reader->files = NULL;
    reader->file_count = 0;
    TS_TRY(ts_ptx_forget(reader, 0, error));
    TS_TRY(read_files(reader, text, error));
    ts_text_clear(&in->text);
    *in = (ts_ptx_scanner){.at = text, .line = 1, .text = in->text};
    for (ts_ptx_next(in); in->kind;)
        TS_TRY(read_item(reader, error));
    TS_NEED(!in->text.failed);
    return TILESIM_OK;
}

tilesim_status ts_module_read(const char *const *texts, int count, ts_module **module,
                              tilesim_error **error) {
    TS_NEED(*module = calloc(1, sizeof **module));
    ts_ptx_reader reader = {.module = *module};
    tilesim_status status = TILESIM_OK;
    for (int i = 0; i < count && status == TILESIM_OK; i++)
        status = read_text(&reader, texts[i], error);
    if (status == TILESIM_OK)
        status = ts_ptx_link(&reader, error);
    ts_text_release(&reader.in.text);
    ts_arena_release(&reader.scratch);
    return status;
}

void ts_module_destroy(ts_module *module) {
    if (!module)
        return;
    free(module->constants);
    ts_arena_release(&module->arena);
    free(module);
}
