/* The public builder: fills the same attribute lists as the DOT reader. */
#include "frontend/dot.h"

#include <stdlib.h>

struct tilesim_builder {
    tilesim_graph *graph;
    ts_names node_names;
    int loop, calls;
    tilesim_status status;
    tilesim_error *error;
};

static ts_where here(const tilesim_builder *builder) {
    return (ts_where){builder->graph->source.path, builder->calls};
}

static tilesim_status copy_attributes(tilesim_builder *builder, const char *const *pairs,
                                      ts_attributes *attributes, tilesim_error **error) {
    ts_arena *arena = &builder->graph->arena;
    builder->calls++;
    for (; pairs && pairs[0]; pairs += 2) {
        if (!pairs[1])
            return TS_BAD(here(builder),
                          "the attribute '%s' has no value; give keys and values in pairs",
                          pairs[0]);
        ts_attribute attribute = {ts_strdup(arena, pairs[0]), ts_strdup(arena, pairs[1]),
                                  here(builder)};
        TS_NEED(attribute.key && attribute.value);
        if (pairs[1][0] && !ts_is_graphviz_attribute(pairs[0]))
            TS_TRY(ts_attributes_put(arena, attributes, attribute, error));
    }
    return TILESIM_OK;
}

tilesim_status tilesim_builder_create(const char *name, const char *const *attributes,
                                      tilesim_builder **builder, tilesim_error **error) {
    tilesim_builder *made;
    TS_NEED(*builder = made = calloc(1, sizeof *made));
    tilesim_status status = ts_graph_create(name, name, &made->graph, error);
    if (status == TILESIM_OK)
        status = copy_attributes(made, attributes, &made->graph->loops[0].attributes, error);
    if (status != TILESIM_OK) {
        tilesim_builder_destroy(made);
        *builder = NULL;
    }
    return status;
}

static bool is_open(const tilesim_builder *builder) {
    return builder->graph && !builder->status;
}

static tilesim_status begin_loop(tilesim_builder *builder, const char *const *pairs,
                                 tilesim_error **error) {
    ts_attributes attributes = {0};
    TS_TRY(copy_attributes(builder, pairs, &attributes, error));
    TS_TRY(ts_graph_add_loop(builder->graph, builder->loop, attributes, here(builder), error));
    builder->loop = builder->graph->loop_count - 1;
    return TILESIM_OK;
}

void tilesim_builder_begin_loop(tilesim_builder *builder, const char *const *attributes) {
    if (is_open(builder))
        builder->status = begin_loop(builder, attributes, &builder->error);
}

void tilesim_builder_end_loop(tilesim_builder *builder) {
    tilesim_error **error = &builder->error;
    if (!is_open(builder))
        return;
    builder->calls++;
    if (builder->loop == 0)
        builder->status =
            TS_BAD(here(builder), "no loop is open; call tilesim_builder_begin_loop first");
    else
        builder->loop = builder->graph->loops[builder->loop].parent;
}

static tilesim_status add_node(tilesim_builder *builder, const char *name, const char *const *pairs,
                               tilesim_error **error) {
    tilesim_graph *graph = builder->graph;
    ts_node_syntax node = {.loop = builder->loop};
    TS_TRY(copy_attributes(builder, pairs, &node.attributes, error));
    node.where = here(builder);
    if (ts_names_find(&builder->node_names, name) >= 0)
        return TS_BAD(node.where, "the node '%s' was already added; give each its own name", name);
    if (graph->node_count == TS_MAX_NODES)
        return TS_BAD(node.where, "over the limit of %d nodes; roll repeats into a loop",
                      TS_MAX_NODES);
    TS_NEED(node.name = ts_strdup(&graph->arena, name));
    TS_NEED(ts_names_put(&builder->node_names, &graph->arena, node.name, graph->node_count));
    TS_PUSH(&graph->arena, graph->nodes, graph->node_count, node);
    return TILESIM_OK;
}

void tilesim_builder_add_node(tilesim_builder *builder, const char *name,
                              const char *const *attributes) {
    if (is_open(builder))
        builder->status = add_node(builder, name, attributes, &builder->error);
}

static tilesim_status add_edge(tilesim_builder *builder, const char *tail, const char *head,
                               const char *const *pairs, tilesim_error **error) {
    tilesim_graph *graph = builder->graph;
    ts_edge_syntax edge = {.tail = ts_names_find(&builder->node_names, tail),
                           .head = ts_names_find(&builder->node_names, head)};
    TS_TRY(copy_attributes(builder, pairs, &edge.attributes, error));
    edge.where = here(builder);
    const char *unknown = edge.tail < 0 ? tail : edge.head < 0 ? head : NULL;
    if (unknown)
        return TS_BAD(edge.where, "unknown node '%s': add nodes before their edges; %s", unknown,
                      ts_remedy_from_names(&builder->node_names, unknown).text);
    if (graph->edge_count == TS_MAX_EDGES)
        return TS_BAD(edge.where, "over the limit of %d edges; join the nodes through a barrier",
                      TS_MAX_EDGES);
    TS_PUSH(&graph->arena, graph->edges, graph->edge_count, edge);
    return TILESIM_OK;
}

void tilesim_builder_add_edge(tilesim_builder *builder, const char *tail, const char *head,
                              const char *const *attributes) {
    if (is_open(builder))
        builder->status = add_edge(builder, tail, head, attributes, &builder->error);
}

tilesim_status tilesim_builder_finish(tilesim_builder *builder, tilesim_graph **graph,
                                      tilesim_error **error) {
    *graph = NULL;
    if (!builder->graph)
        return TS_BAD(TS_NOWHERE, "the builder is already finished; create another");
    tilesim_status status = builder->status;
    if (status != TILESIM_OK)
        ts_error_pass(error, builder->error);
    else if (builder->loop)
        status = TS_BAD(builder->graph->loops[builder->loop].where,
                        "this loop is still open; call tilesim_builder_end_loop");
    else
        status = ts_graph_complete(builder->graph, error);
    if (status == TILESIM_OK)
        *graph = builder->graph;
    else
        tilesim_graph_destroy(builder->graph);
    *builder = (tilesim_builder){0};
    return status;
}

void tilesim_builder_destroy(tilesim_builder *builder) {
    if (!builder)
        return;
    tilesim_graph_destroy(builder->graph);
    tilesim_error_destroy(builder->error);
    free(builder);
}
