/* Parsing the attributes of nodes and edges, and the checks that need no parameter's value. */
#include "graph/graph.h"

#include "graph/topology.h"
#include <string.h>

#define COMMON "op", "by", "when", "ahead", "source"
#define TILED COMMON, "reads", "writes", "tile", "dtype", "split"

static const char *const *const attributes_of_op[] = {
    [TS_LOAD] = (const char *const[]){TILED, "via", "multicast", "gather", "valid", "remote", NULL},
    [TS_STORE] = (const char *const[]){TILED, "via", "atomic", "gather", "valid", "remote", NULL},
    [TS_COPY] = (const char *const[]){TILED, "via", "peer", NULL},
    [TS_MMA] = (const char *const[]){TILED, "via", "accumulate", "pair", "useful", NULL},
    [TS_VECTOR] = (const char *const[]){TILED, "ops", NULL},
    [TS_REDUCE] = (const char *const[]){TILED, "ops", NULL},
    [TS_BARRIER] = (const char *const[]){COMMON, "across", NULL},
    [TS_DELAY] = (const char *const[]){COMMON, "cycles", NULL},
    [TS_LAUNCH] = (const char *const[]){"op", "when", "source", "workload", "with", "early", NULL}};

static tilesim_status parse_word(const ts_attribute *attribute, const char *const *words,
                                 int *index, tilesim_error **error) {
    *index = ts_word_index(words, attribute->value);
    if (*index < 0)
        return TS_BAD(attribute->where, "unknown %s '%s'; %s", attribute->key, attribute->value,
                      ts_remedy_from_words(words, attribute->value).text);
    return TILESIM_OK;
}

/* For an attribute with two values: whether it has the second. */
static tilesim_status parse_either(const ts_attribute *attribute, const char *first,
                                   const char *second, bool *is_second, tilesim_error **error) {
    int index = ts_equal_nocase(attribute->value, second);
    if (!index && !ts_equal_nocase(attribute->value, first))
        TS_TRY(parse_word(attribute, (const char *const[]){first, second, NULL}, &index, error));
    *is_second = index;
    return TILESIM_OK;
}

/* "64x128" is a list only where the x stands between a digit and a digit or a blank. */
static tilesim_status parse_sizes(ts_arena *arena, const ts_attribute *attribute, ts_exprs *sizes,
                                  tilesim_error **error) {
    char *text;
    TS_NEED(text = ts_strdup(arena, attribute->value));
    if (!text[strspn(text, "0123456789xX ")]) {
        for (char *c = text; (c = strpbrk(c, "xX"));)
            *c = ',';
    }
    ts_scanner in = {.arena = arena, .at = text, .where = attribute->where, .spans_lines = true};
    TS_TRY(ts_scan_exprs(&in, sizes, error));
    if (ts_scan_peek(&in))
        return ts_scan_unexpected(&in, "sizes such as \"64x128\" or \"BM, BN\"", error);
    return TILESIM_OK;
}

static tilesim_status parse_references(tilesim_graph *graph, const ts_attribute *attribute,
                                       ts_references *references, tilesim_error **error) {
    ts_scanner in = ts_scanner_on(&graph->arena, attribute);
    while (ts_scan_next_item(&in)) {
        const char *name;
        TS_TRY(ts_scan_name(&in, &name, error));
        ts_reference reference = {.tensor = ts_names_find(&graph->tensor_names, name)};
        if (reference.tensor < 0)
            return TS_BAD(in.where, "unknown tensor or buffer '%s'; %s", name,
                          ts_remedy_from_names(&graph->tensor_names, name).text);
        const ts_tensor_syntax *tensor = &graph->tensors[reference.tensor];
        if (ts_scan_accept(&in, "[")) {
            TS_TRY(ts_scan_exprs(&in, &reference.coordinates, error));
            TS_TRY(ts_scan_expect(&in, "]", error));
            if (tensor->space != TS_GLOBAL)
                return TS_BAD(in.where, "the buffer '%s' takes no coordinates; name it alone",
                              name);
            if (reference.coordinates.count != tensor->shape.count)
                return TS_BAD(in.where,
                              "'%s' has %d dimensions, not %d; give a coordinate for each", name,
                              tensor->shape.count, reference.coordinates.count);
        }
        TS_TRY(ts_scan_end_item(&in, error));
        TS_PUSH(in.arena, references->items, references->count, reference);
    }
    return TILESIM_OK;
}

static tilesim_status find_group(tilesim_graph *graph, const char *name, ts_where where, int *group,
                                 tilesim_error **error) {
    ts_suggestion suggestion = {.wanted = name};
    for (*group = 0; *group < graph->group_count; ++*group)
        if (ts_equal(graph->groups[*group].name, name))
            return TILESIM_OK;
    if (ts_attributes_find(&graph->loops[0].attributes, "warps")) {
        for (int i = 0; i < graph->group_count; i++)
            ts_suggest(&suggestion, graph->groups[i].name);
        return TS_BAD(where, "unknown warp group '%s'; %s", name,
                      ts_suggestion_remedy(&suggestion).text);
    }
    if (graph->group_count == TS_MAX_GROUPS)
        return TS_BAD(where, "over the limit of %d warp groups; merge some", TS_MAX_GROUPS);
    TS_PUSH(&graph->arena, graph->groups, graph->group_count, (ts_group_syntax){.name = name});
    return TILESIM_OK;
}

static tilesim_status parse_by(tilesim_graph *graph, ts_node_syntax *node,
                               const ts_attribute *attribute, tilesim_error **error) {
    ts_scanner in = ts_scanner_on(&graph->arena, attribute);
    while (ts_scan_next_item(&in)) {
        const char *name;
        int group;
        TS_TRY(ts_scan_name(&in, &name, error));
        TS_TRY(find_group(graph, name, in.where, &group, error));
        if (node->group < 0)
            node->group = group;
        else if (node->op != TS_BARRIER)
            return TS_BAD(in.where, "only a barrier is run by several groups; name one");
        else if (group != node->group)
            node->other_groups |= UINT64_C(1) << group;
        if (node->op != TS_BARRIER && ts_scan_accept(&in, "[")) {
            TS_TRY(ts_scan_expr(&in, &node->selector, error));
            TS_TRY(ts_scan_expect(&in, "]", error));
        }
        if (!ts_scan_accept(&in, ","))
            TS_TRY(ts_scan_end_item(&in, error));
    }
    return TILESIM_OK;
}

static tilesim_status parse_extra(tilesim_graph *graph, ts_node_extras *extras,
                                  const ts_attribute *attribute, tilesim_error **error) {
    static const char *const keys[] = {"cycles", "pair",  "atomic",    "gather", "remote",
                                       "peer",   "early", "multicast", "across", "workload",
                                       "source", "valid", "useful",    NULL};
    const ts_expr **exprs[] = {&extras->cycles, &extras->pair, &extras->atomic, &extras->gather,
                               &extras->remote, &extras->peer, &extras->early};
    const char **words[] = {&extras->multicast, &extras->across, &extras->workload,
                            &extras->source};
    int index = ts_word_index(keys, attribute->key), word = index - TS_COUNT(exprs);
    if (index < 0)
        return ts_parse_bindings(&graph->arena, attribute, &extras->with, error);
    if (word < 0)
        return ts_expr_parse(&graph->arena, attribute->value, attribute->where, exprs[index],
                             error);
    if (word >= TS_COUNT(words))
        return parse_sizes(&graph->arena, attribute,
                           word == TS_COUNT(words) ? &extras->valid : &extras->useful, error);
    *words[word] = attribute->value;
    return TILESIM_OK;
}

static const ts_node_extras no_extras;

static tilesim_status parse_node_attribute(tilesim_graph *graph, ts_node_syntax *node,
                                           const ts_attribute *attribute, tilesim_error **error) {
    static const char *const scalar_keys[] = {"via", "when", "ahead", "dtype", "accumulate", NULL};
    const ts_expr **scalars[] = {&node->via, &node->when, &node->ahead, &node->dtype,
                                 &node->accumulate};
    const char *key = attribute->key;
    int scalar = ts_word_index(scalar_keys, key);
    if (scalar >= 0)
        return ts_expr_parse(&graph->arena, attribute->value, attribute->where, scalars[scalar],
                             error);
    if (ts_equal(key, "op"))
        return TILESIM_OK;
    if (ts_equal(key, "by"))
        return parse_by(graph, node, attribute, error);
    if (ts_equal(key, "tile"))
        return parse_sizes(&graph->arena, attribute, &node->tile, error);
    if (ts_equal(key, "reads") || ts_equal(key, "writes"))
        return parse_references(graph, attribute, key[0] == 'r' ? &node->reads : &node->writes,
                                error);
    if (ts_equal(key, "ops"))
        return ts_parse_bindings(&graph->arena, attribute, &node->ops, error);
    if (ts_equal(key, "split"))
        return parse_either(attribute, "m", "n", &node->split_columns, error);
    if (node->extras == &no_extras)
        TS_NEW(&graph->arena, node->extras, 1);
    return parse_extra(graph, node->extras, attribute, error);
}

static tilesim_status parse_node(tilesim_graph *graph, ts_node_syntax *node,
                                 tilesim_error **error) {
    const ts_attribute *op = ts_attributes_find(&node->attributes, "op");
    int index;
    if (!op) {
        TS_TRY(ts_attributes_check(&node->attributes,
                                   (const char *const[]){TILED, "via", "ops", "cycles", "multicast",
                                                         "accumulate", "workload", "with", NULL},
                                   "a node", error));
        return TS_BAD(node->where,
                      "the node '%s' has no op; give it one, or correct its name in the edge",
                      node->name);
    }
    TS_TRY(parse_word(op, ts_op_names, &index, error));
    node->op = (ts_op)index;
    node->group = -1;
    node->extras = (ts_node_extras *)&no_extras;
    for (int i = 0; i < node->attributes.count; i++) {
        const ts_attribute *attribute = &node->attributes.items[i];
        if (ts_word_index(attributes_of_op[index], attribute->key) < 0)
            return ts_attributes_check(&node->attributes, attributes_of_op[index],
                                       ts_phrase_of("op=%s", op->value).text, error);
        TS_TRY(parse_node_attribute(graph, node, attribute, error));
    }
    if ((node->op == TS_LAUNCH) != (graph->nodes[0].op == TS_LAUNCH))
        return TS_BAD(node->where,
                      "'%s' mixes launches with tile operations; put the kernel in a file "
                      "of its own and launch that",
                      node->name);
    if (node->op == TS_LAUNCH && !node->extras->workload)
        return TS_BAD(node->where, "the launch '%s' names no workload; add workload=\"NAME\"",
                      node->name);
    if (node->op == TS_DELAY && !node->extras->cycles)
        return TS_BAD(node->where, "the delay '%s' has no length; add cycles=N", node->name);
    return TILESIM_OK;
}

/* Without `by`, a barrier holds every group and any other node runs on the only one. */
static tilesim_status default_group(tilesim_graph *graph, ts_node_syntax *node, bool declared,
                                    tilesim_error **error) {
    if (!declared && (node->op != TS_BARRIER || !graph->group_count))
        return find_group(graph, "warps", node->where, &node->group, error);
    if (node->op != TS_BARRIER && graph->group_count != 1)
        return TS_BAD(node->where,
                      "'%s' names no warp group; add by=NAME, with a name from `warps`",
                      node->name);
    node->group = 0;
    for (int i = 1; i < graph->group_count; i++)
        node->other_groups |= UINT64_C(1) << i;
    return graph->group_count ? TILESIM_OK
                              : find_group(graph, "warps", node->where, &node->group, error);
}

static tilesim_status parse_edge(tilesim_graph *graph, ts_edge_syntax *edge,
                                 tilesim_error **error) {
    static const char *const known[] = {"kind", "wait", "distance", "turn", "join", "across", NULL};
    TS_TRY(ts_attributes_check(&edge->attributes, known, "an edge", error));
    edge->join = TS_JOIN_DEFAULT;
    for (int i = 0; i < edge->attributes.count; i++) {
        const ts_attribute *attribute = &edge->attributes.items[i];
        bool all;
        switch (ts_word_index(known, attribute->key)) {
        case 0:
            TS_TRY(parse_either(attribute, "data", "order", &edge->order, error));
            break;
        case 1:
            TS_TRY(parse_either(attribute, "done", "issue", &edge->on_issue, error));
            break;
        case 2:
            TS_TRY(ts_expr_parse(&graph->arena, attribute->value, attribute->where, &edge->distance,
                                 error));
            break;
        case 3:
            TS_TRY(parse_either(attribute, "false", "true", &edge->turn, error));
            break;
        case 4:
            TS_TRY(parse_either(attribute, "member", "all", &all, error));
            edge->join = all ? TS_JOIN_ALL : TS_JOIN_MEMBER;
            break;
        default:
            edge->across = attribute->value;
        }
    }
    return TILESIM_OK;
}

/* Written edges with no distance must not form a cycle, whatever the parameters. */
static tilesim_status check_acyclic(tilesim_graph *graph, tilesim_error **error) {
    ts_digraph digraph = {.node_count = graph->node_count};
    bool goes_back = false;
    for (int i = 0; i < graph->edge_count; i++)
        goes_back |= graph->edges[i].tail >= graph->edges[i].head;
    for (int i = 0; goes_back && i < graph->edge_count; i++) {
        const ts_edge_syntax *edge = &graph->edges[i];
        const ts_expr *distance = edge->distance;
        bool conditional = graph->nodes[edge->tail].when || graph->nodes[edge->head].when;
        if (!edge->turn && !conditional &&
            (!distance || (distance->kind == TS_EXPR_INTEGER && !distance->integer)))
            TS_PUSH(&graph->arena, digraph.arcs, digraph.arc_count,
                    (ts_arc){edge->tail, edge->head, i});
    }
    int *cycle, length = 0;
    if (digraph.arc_count)
        TS_TRY(ts_find_cycle(&graph->arena, &digraph, &cycle, &length, error));
    if (!length)
        return TILESIM_OK;
    ts_text names = {0};
    for (int i = 0; i < TS_MIN(length, 50); i++)
        ts_printf(&names, "%s -> ", graph->nodes[graph->edges[cycle[i]].tail].name);
    const ts_edge_syntax *last = &graph->edges[cycle[length - 1]];
    tilesim_status status =
        TS_BAD(last->where,
               "dependency cycle: %s%s%s; remove an edge, or give one a distance inside a loop",
               ts_text_string(&names), length > 50 ? "... -> " : "", graph->nodes[last->head].name);
    ts_text_release(&names);
    return status;
}

tilesim_status ts_graph_finish(tilesim_graph *graph, tilesim_error **error) {
    TS_TRY(ts_graph_parse_declarations(graph, error));
    if (!graph->node_count)
        return TS_BAD(graph->loops[0].where,
                      "the graph has no nodes; add one, as in `x [op=delay, cycles=1]`");
    for (int i = 0; i < graph->node_count; i++)
        TS_TRY(parse_node(graph, &graph->nodes[i], error));
    graph->launches = graph->nodes[0].op == TS_LAUNCH;
    bool declared = ts_attributes_find(&graph->loops[0].attributes, "warps");
    for (int barriers = 0; barriers < 2 && !graph->launches; barriers++)
        for (int i = 0; i < graph->node_count; i++)
            if (graph->nodes[i].group < 0 && (graph->nodes[i].op == TS_BARRIER) == barriers)
                TS_TRY(default_group(graph, &graph->nodes[i], declared, error));
    for (int i = 0; i < graph->edge_count; i++)
        TS_TRY(parse_edge(graph, &graph->edges[i], error));
    return check_acyclic(graph, error);
}
