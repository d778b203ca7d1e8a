/* A bound kernel turned back into attribute lists. */
#include "frontend/write.h"

tilesim_status ts_attributes_add(ts_arena *arena, ts_attributes *attributes, const char *key,
                                 const char *value, tilesim_error **error) {
    ts_attribute attribute = {.key = key};
    TS_NEED(attribute.value = ts_strdup(arena, value));
    return ts_attributes_put(arena, attributes, attribute, error);
}

static tilesim_status add_text(ts_arena *arena, ts_attributes *attributes, const char *key,
                               ts_text *value, tilesim_error **error) {
    tilesim_status status = value->failed ? TS_NO_MEMORY() : TILESIM_OK;
    if (status == TILESIM_OK && value->length)
        status = ts_attributes_add(arena, attributes, key, value->data, error);
    ts_text_release(value);
    return status;
}

tilesim_status ts_edge_attributes(ts_arena *arena, const ts_kernel *kernel, const ts_edge *edge,
                                  ts_attributes *attributes, tilesim_error **error) {
    const ts_node *tail = &kernel->nodes[edge->tail], *head = &kernel->nodes[edge->head];
    TS_TRY(ts_attributes_add(arena, attributes, "kind", edge->order ? "order" : "data", error));
    if (edge->on_issue)
        TS_TRY(ts_attributes_add(arena, attributes, "wait", "issue", error));
    if (edge->distance)
        TS_TRY(ts_attributes_add(arena, attributes, "distance",
                                 ts_phrase_of("%d", edge->distance).text, error));
    if (edge->turn)
        TS_TRY(ts_attributes_add(arena, attributes, "turn", "true", error));
    else if (!tail->selector && !head->selector && edge->joins_all == (tail->group == head->group))
        TS_TRY(ts_attributes_add(arena, attributes, "join", edge->joins_all ? "all" : "member",
                                 error));
    ts_text axes = {0};
    for (int axis = 0; axis < kernel->axis_count; axis++)
        if (edge->across >> axis & 1)
            ts_printf(&axes, "%s%s", axes.length ? "; " : "", kernel->axes[axis].name);
    return add_text(arena, attributes, "across", &axes, error);
}

static tilesim_status fix_params(ts_arena *arena, const tilesim_graph *graph,
                                 const ts_code *const *params, ts_attributes *attributes,
                                 tilesim_error **error) {
    *attributes = (ts_attributes){0};
    TS_TRY(ts_attributes_add(arena, attributes, "format", "1", error));
    for (int i = 0; i < graph->loops->attributes.count; i++)
        if (!ts_equal(graph->loops->attributes.items[i].key, "include"))
            TS_TRY(ts_attributes_put(arena, attributes, graph->loops->attributes.items[i], error));
    ts_text list = {0};
    for (int i = 0; i < graph->param_count; i++) {
        const char *choices = graph->symbols[i].choices_text, *range = graph->symbols[i].range_text;
        bool quoted =
            params[i]->type == TS_NAME && ts_graph_find_symbol(graph, params[i]->name, 0) >= 0;
        ts_printf(&list, "%s%s = %s", i ? "; " : "", graph->symbols[i].name, quoted ? "'" : "");
        ts_constant_print(&list, params[i]);
        ts_printf(&list, "%s%s%s%s%s", quoted ? "'" : "", *range ? " " : "", range,
                  *choices ? " " : "", choices);
    }
    return add_text(arena, attributes, "params", &list, error);
}

/* Those that were included are written out too, so that the result needs no other file. */
static tilesim_status add_functions(ts_arena *arena, const ts_functions *functions,
                                    ts_attributes *attributes, tilesim_error **error) {
    ts_text list = {0};
    for (int i = 0; i < functions->count; i++)
        ts_printf(&list, "%s%s", i ? "\n               " : "", functions->items[i].text);
    return add_text(arena, attributes, "functions", &list, error);
}

static tilesim_status describe_orders(ts_arena *arena, const ts_kernel *kernel, int loop,
                                      const char **comment, tilesim_error **error) {
    ts_text lines = {0};
    for (int group = 0; group < kernel->group_count; group++) {
        if (!kernel->loops[loop].programs[group].count)
            continue;
        ts_printf(&lines, "%s%s: ", lines.length ? "\n" : "", kernel->groups[group].name);
        ts_print_order(&lines, kernel, loop, group);
    }
    *comment = lines.failed ? NULL : ts_strdup(arena, ts_text_string(&lines));
    ts_text_release(&lines);
    return *comment ? TILESIM_OK : TS_NO_MEMORY();
}

tilesim_status ts_completed_graph(ts_arena *arena, const tilesim_graph *graph,
                                  const ts_code *const *params, const ts_kernel *kernel,
                                  tilesim_graph *completed, tilesim_error **error) {
    *completed = (tilesim_graph){.name = graph->name,
                                 .nodes = graph->nodes,
                                 .node_count = graph->node_count,
                                 .loop_count = graph->loop_count};
    TS_NEW(arena, completed->loops, graph->loop_count);
    for (int i = 0; i < graph->loop_count; i++)
        completed->loops[i] = graph->loops[i];
    TS_TRY(fix_params(arena, graph, params, &completed->loops->attributes, error));
    TS_TRY(add_functions(arena, &graph->functions, &completed->loops->attributes, error));
    for (int i = 1; kernel && i < graph->loop_count; i++)
        TS_TRY(describe_orders(arena, kernel, i, &completed->loops[i].comment, error));
    for (int i = 0; i < graph->edge_count; i++)
        TS_PUSH(arena, completed->edges, completed->edge_count, graph->edges[i]);
    for (int i = 0; kernel && i < kernel->edge_count; i++) {
        const ts_edge *edge = &kernel->edges[i];
        ts_edge_syntax written = {.tail = (int)(kernel->nodes[edge->tail].syntax - graph->nodes),
                                  .head = (int)(kernel->nodes[edge->head].syntax - graph->nodes)};
        if (!edge->derived)
            continue;
        TS_TRY(ts_edge_attributes(arena, kernel, edge, &written.attributes, error));
        TS_PUSH(arena, completed->edges, completed->edge_count, written);
    }
    return TILESIM_OK;
}
