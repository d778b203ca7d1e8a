/* The functions that a graph brings in from other files. */
#include "frontend/dot.h"

typedef struct {
    tilesim_graph *graph;
    ts_arena scratch;
    ts_source seen[TS_MAX_INCLUDES + 1]; /* the graph's own file first */
    int seen_count;
} includer;

static tilesim_status include_all(includer *state, const tilesim_graph *from,
                                  tilesim_error **error);

static tilesim_status take_functions(includer *state, tilesim_graph *file, const ts_source *source,
                                     tilesim_error **error) {
    static const char *const known[] = {"functions", "include", "doc", "format", NULL};
    ts_arena *arena = &state->graph->arena;
    file->source.shipped = source->shipped;
    TS_TRY(ts_dot_read(file, source, error));
    if (!file->node_count)
        TS_TRY(ts_attributes_check(&file->loops->attributes, known, "an include file", error));
    TS_TRY(include_all(state, file, error));
    const ts_attribute *functions = ts_attributes_find(&file->loops->attributes, "functions");
    if (!functions)
        return TILESIM_OK;
    ts_where where = functions->where;
    TS_NEED(where.file = ts_strdup(arena, where.file));
    return ts_functions_parse(arena, functions->value, where, &state->graph->functions, error);
}

/* A file that was reached before, by any way, adds nothing. */
static tilesim_status include(includer *state, const char *name, const ts_source *from,
                              ts_where where, tilesim_error **error) {
    ts_source source;
    TS_TRY(ts_source_find(&state->scratch, &ts_include_files, name, from, where, &source, error));
    for (int i = 0; i < state->seen_count; i++)
        if (state->seen[i].shipped == source.shipped &&
            (ts_equal(state->seen[i].path, source.path) ||
             (i && ts_equal(state->seen[i].text, source.text))))
            return TILESIM_OK;
    if (state->seen_count == TS_COUNT(state->seen))
        return TS_BAD(where, "over the limit of %d included files; merge some", TS_MAX_INCLUDES);
    state->seen[state->seen_count++] = source;
    tilesim_graph *file = NULL;
    tilesim_status status = ts_graph_create(name, source.path, &file, error);
    if (status == TILESIM_OK)
        status = take_functions(state, file, &source, error);
    tilesim_graph_destroy(file);
    if (status != TILESIM_OK)
        ts_error_add_context(error, where, "included here");
    return status;
}

static tilesim_status include_all(includer *state, const tilesim_graph *from,
                                  tilesim_error **error) {
    const ts_attribute *list = ts_attributes_find(&from->loops->attributes, "include");
    if (!list)
        return TILESIM_OK;
    ts_scanner in = ts_scanner_on(&state->scratch, list);
    while (ts_scan_next_item(&in)) {
        const char *start = in.at, *name;
        while (*in.at && !strchr(";\n", *in.at) && !ts_starts_with(in.at, " //"))
            in.at++;
        TS_TRY(ts_scan_text_since(&in, start, &name, error));
        TS_TRY(include(state, name, &from->source, in.where, error));
    }
    return TILESIM_OK;
}

tilesim_status ts_graph_include(tilesim_graph *graph, tilesim_error **error) {
    includer state = {.graph = graph, .seen = {graph->source}, .seen_count = 1};
    tilesim_status status = include_all(&state, graph, error);
    ts_arena_release(&state.scratch);
    return status;
}
