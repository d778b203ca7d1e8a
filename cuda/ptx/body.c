/* A function's body: its scopes, labels and source lines. */
#include "ptx/reader.h"

enum { MOST_SCOPE_DEPTH = 256 };

typedef struct {
    int instruction;
    int *targets, target_count; /* if it names a table for brx: uses of other labels */
} label;

typedef struct {
    int file, line, column;
    ts_source_line outermost;
} inlined_line;

typedef struct {
    ts_ptx_reader *reader;
    int *outer_scopes, scope_count;
    label *labels;
    int label_count;
    ts_names label_names; /* as "scope:name" */
    inlined_line *lines;
    int line_count;
    bool stays_rolled; /* for the next instruction */
} body;

static tilesim_status read_place(ts_ptx_scanner *in, inlined_line *place, tilesim_error **error) {
    int *parts[] = {&place->file, &place->line, &place->column};
    for (int i = 0; i < TS_COUNT(parts); i++) {
        uint64_t value;
        TS_TRY(ts_ptx_count(in, INT32_MAX, &value, error));
        *parts[i] = (int)value;
    }
    return TILESIM_OK;
}

/* A line in one of the toolkit's headers says little, so its caller's stands for it. */
static tilesim_status read_line(body *self, tilesim_error **error) {
    ts_ptx_reader *reader = self->reader;
    ts_ptx_scanner *in = &reader->in;
    inlined_line own, caller = {0};
    TS_TRY(read_place(in, &own, error));
    const char *file = own.file < reader->file_count ? reader->files[own.file] : NULL;
    own.outermost = own.line ? (ts_source_line){file, own.line} : reader->source;
    while (ts_ptx_accept(in, ","))
        if (ts_ptx_accept(in, "inlined_at"))
            TS_TRY(read_place(in, &caller, error));
        else
            for (int line = in->line; in->kind && in->line == line && !ts_ptx_is(in, ",");)
                ts_ptx_next(in);
    bool is_library =
        !file || (strstr(file, "/include/") && (strstr(file, "cuda") || strstr(file, "/usr/")));
    for (int i = self->line_count - 1; is_library && caller.line && i >= 0; i--)
        if (self->lines[i].file == caller.file && self->lines[i].line == caller.line &&
            self->lines[i].column == caller.column) {
            own.outermost = self->lines[i].outermost;
            break;
        }
    reader->source = own.outermost;
    TS_PUSH(&reader->scratch, self->lines, self->line_count, own);
    return TILESIM_OK;
}

static tilesim_status label_key(body *self, int scope, const char *name, const char **key,
                                tilesim_error **error) {
    ts_text text = {0};
    ts_printf(&text, "%d:%s", scope, name);
    *key = text.failed ? NULL : ts_strdup(&self->reader->scratch, ts_text_string(&text));
    ts_text_release(&text);
    TS_NEED(*key);
    return TILESIM_OK;
}

static tilesim_status read_label(body *self, const char *name, tilesim_error **error) {
    ts_ptx_reader *reader = self->reader;
    ts_ptx_scanner *in = &reader->in;
    label added = {.instruction = reader->function->instruction_count};
    if (ts_ptx_is(in, ".callprototype") || ts_ptx_is(in, ".calltargets")) {
        ts_ptx_skip_past(in, ";");
    } else if (ts_ptx_accept(in, ".branchtargets")) {
        do
            TS_TRY(ts_ptx_read_target(reader, &added.targets, &added.target_count, error));
        while (ts_ptx_accept(in, ","));
        TS_TRY(ts_ptx_expect(in, ";", error));
    }
    TS_TRY(label_key(self, reader->scope, name, &name, error));
    TS_NEED(ts_names_put(&self->label_names, &reader->scratch, name, self->label_count));
    TS_PUSH(&reader->scratch, self->labels, self->label_count, added);
    return TILESIM_OK;
}

static tilesim_status add_instruction(ts_ptx_reader *reader, ts_instruction instruction,
                                      tilesim_error **error) {
    instruction.source = reader->source;
    TS_PUSH(&reader->scratch, reader->function->instructions, reader->function->instruction_count,
            instruction);
    return TILESIM_OK;
}

static tilesim_status read_statement(body *self, tilesim_error **error) {
    ts_ptx_reader *reader = self->reader;
    ts_ptx_scanner *in = &reader->in;
    ts_instruction instruction = {.text_line = in->line};
    ts_param place;
    const char *name;
    if (ts_ptx_accept(in, ";"))
        return TILESIM_OK;
    if (ts_ptx_accept(in, ".reg"))
        return ts_ptx_read_registers(reader, error);
    if (ts_ptx_accept(in, ".local") || ts_ptx_accept(in, ".param"))
        return ts_ptx_read_local(reader, TS_NAMES_LOCAL, &place, error);
    if (ts_ptx_accept(in, ".shared"))
        return ts_ptx_read_variable(reader, TS_SPACE_SHARED, false, false, error);
    if (ts_ptx_accept(in, ".loc"))
        return read_line(self, error);
    if (ts_ptx_accept(in, ".pragma")) {
        self->stays_rolled = ts_equal(ts_text_string(&in->text), "nounroll");
        ts_ptx_skip_past(in, ";");
        return TILESIM_OK;
    }
    TS_TRY(ts_ptx_read_guard(reader, &instruction, error));
    TS_TRY(ts_ptx_name(in, &reader->scratch, &name, error));
    if (ts_ptx_accept(in, ":"))
        return read_label(self, name, error);
    TS_TRY(ts_ptx_read_instruction(reader, name, &instruction, error));
    instruction.stays_rolled = self->stays_rolled;
    self->stays_rolled = false;
    return add_instruction(reader, instruction, error);
}

/* After its opening brace. */
static tilesim_status read_scope(body *self, tilesim_error **error) {
    ts_ptx_reader *reader = self->reader;
    ts_ptx_scanner *in = &reader->in;
    int symbols = reader->symbol_count, outer = reader->scope;
    uint32_t local_bytes = reader->local_bytes;
    if (in->depth > MOST_SCOPE_DEPTH)
        return TS_PTX_BAD(in, "braces are nested over %d deep; use fewer", MOST_SCOPE_DEPTH);
    reader->scope = self->scope_count;
    TS_PUSH(&reader->scratch, self->outer_scopes, self->scope_count, outer);
    while (!ts_ptx_accept(in, "}"))
        TS_TRY(ts_ptx_accept(in, "{") ? read_scope(self, error) : read_statement(self, error));
    reader->scope = outer;
    reader->local_bytes = local_bytes;
    return ts_ptx_forget(reader, symbols, error);
}

static tilesim_status find_label(body *self, int use, const label **found, tilesim_error **error) {
    const ts_ptx_label_use *wanted = &self->reader->label_uses[use];
    for (int scope = wanted->scope; scope >= 0; scope = self->outer_scopes[scope]) {
        const char *key;
        TS_TRY(label_key(self, scope, wanted->name, &key, error));
        int index = ts_names_find(&self->label_names, key);
        if (index >= 0 && self->labels) {
            *found = &self->labels[index];
            return TILESIM_OK;
        }
    }
    return TS_PTX_BAD(&self->reader->in, "there is no label %.60s; check the PTX with ptxas",
                      wanted->name);
}

static tilesim_status resolve(body *self, ts_instruction *branch, tilesim_error **error) {
    const label *found;
    TS_TRY(find_label(self, branch->targets[0], &found, error));
    branch->targets[0] = found->instruction;
    if (branch->opcode != TS_PTX_BRX || !found->target_count)
        return TILESIM_OK;
    const int *uses = found->targets;
    branch->target_count = found->target_count;
    TS_NEW(&self->reader->module->arena, branch->targets, branch->target_count);
    for (int i = 0; i < branch->target_count; i++) {
        TS_TRY(find_label(self, uses[i], &found, error));
        branch->targets[i] = found->instruction;
    }
    return TILESIM_OK;
}

tilesim_status ts_ptx_read_body(ts_ptx_reader *reader, tilesim_error **error) {
    ts_function *function = reader->function;
    body self = {.reader = reader};
    reader->scope = -1;
    reader->source = (ts_source_line){0};
    reader->label_uses = NULL;
    reader->label_use_count = 0;
    TS_TRY(read_scope(&self, error));
    TS_TRY(add_instruction(reader, (ts_instruction){.opcode = TS_PTX_RET, .site = -1}, error));
    for (int i = 0; i < function->instruction_count; i++)
        if (function->instructions[i].target_count)
            TS_TRY(resolve(&self, &function->instructions[i], error));
    ts_arena scratch = {0};
    tilesim_status status = ts_ptx_order_blocks(&scratch, function, error);
    if (status == TILESIM_OK)
        status = ts_ptx_find_steering(&scratch, function, error);
    if (status == TILESIM_OK)
        status = ts_ptx_place_registers(&scratch, function, error);
    ts_arena_release(&scratch);
    return status;
}
