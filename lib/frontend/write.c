#include "frontend/write.h"

#include "graph/topology.h"
#include <string.h>

/* In a quoted string only \" is an escape, so an odd backslash before a quote or the end is
 * doubled. */
static void put_quoted(ts_text *text, const char *string) {
    ts_puts(text, "\"");
    for (bool odd = false;; string++) {
        if (odd && (!*string || *string == '"' || *string == '\n'))
            ts_puts(text, "\\");
        if (!*string)
            break;
        ts_puts(text, *string == '"' ? "\\" : "");
        ts_append(text, string, 1);
        odd = *string == '\\' && !odd;
    }
    ts_puts(text, "\"");
}

static void put_id(ts_text *text, const char *id) {
    static const char *const keywords[] = {"strict",   "graph", "digraph",
                                           "subgraph", "node",  "edge"};
    bool plain = ts_is_letter(*id);
    for (const char *c = id; *c; c++)
        plain &= ts_is_letter(*c) || ts_is_digit(*c);
    for (int i = 0; i < TS_COUNT(keywords); i++)
        plain &= !ts_equal_nocase(id, keywords[i]);
    if (plain || (*id && !id[strspn(id, "0123456789")]))
        ts_puts(text, id);
    else
        put_quoted(text, id);
}

static void put_list(ts_text *text, const ts_attributes *attributes) {
    for (int i = 0; i < attributes->count; i++) {
        ts_printf(text, "%s=", attributes->items[i].key);
        put_id(text, attributes->items[i].value);
        ts_puts(text, ", ");
    }
}

static const char *value_of(const ts_attributes *attributes, const char *key) {
    const ts_attribute *attribute = ts_attributes_find(attributes, key);
    return attribute ? attribute->value : "";
}

/* Backslashes mean things in a label, so they are dropped from the user's text. */
static void put_label(ts_text *text, const char *prefix, const char *words) {
    ts_printf(text, "label=\"%s", prefix);
    for (; *words; words++)
        if (*words != '\\')
            ts_printf(text, "%s%c", *words == '"' ? "\\" : "", *words);
    ts_puts(text, "\"");
}

static void put_node(ts_text *text, const ts_node_syntax *node, int indent) {
    static const char *const fills[] = {"#dbeafe", "#fde68a", "#d1fae5", "#fbcfe8",
                                        "#ddd6fe", "#fed7aa", "#e5e7eb"};
    const char *by = value_of(&node->attributes, node->op == TS_LAUNCH ? "workload" : "by");
    ts_printf(text, "%*s", indent, "");
    put_id(text, node->name);
    ts_puts(text, " [");
    put_list(text, &node->attributes);
    put_label(text, ts_phrase_of("\\N\\n%s%s", ts_op_names[node->op], *by ? ": " : "").text, by);
    ts_printf(text, ", fillcolor=\"%s\"]\n", fills[TS_MAX(node->group, 0) % TS_COUNT(fills)]);
}

static void put_settings(ts_text *text, const ts_attributes *attributes, int indent) {
    for (int i = 0; i < attributes->count; i++) {
        ts_printf(text, "%*s%s = ", indent, "", attributes->items[i].key);
        put_quoted(text, attributes->items[i].value);
        ts_puts(text, "\n");
    }
}

static void put_comment(ts_text *text, const char *lines, int indent) {
    while (lines && *lines) {
        int length = (int)strcspn(lines, "\n");
        ts_printf(text, "%*s// %.*s\n", indent, "", length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void open_loops(ts_text *text, const tilesim_graph *graph, int from, int to) {
    const ts_loop_syntax *loop = &graph->loops[to];
    if (from == to)
        return;
    open_loops(text, graph, from, loop->parent);
    ts_printf(text, "%*ssubgraph cluster_%d {\n", 2 * loop->depth, "", to);
    put_settings(text, &loop->attributes, 2 * loop->depth + 2);
    put_comment(text, loop->comment, 2 * loop->depth + 2);
    ts_printf(text, "%*s", 2 * loop->depth + 2, "");
    put_label(text, loop->take ? "take " : "for ",
              value_of(&loop->attributes, loop->take ? "take" : "for"));
    ts_puts(text, "; style=rounded; color=\"#6b7280\"; labeljust=l\n");
}

static void put_edge(ts_text *text, const tilesim_graph *graph, const ts_edge_syntax *edge) {
    const char *distance = value_of(&edge->attributes, "distance");
    bool order = ts_equal(value_of(&edge->attributes, "kind"), "order");
    ts_puts(text, "  ");
    put_id(text, graph->nodes[edge->tail].name);
    ts_puts(text, " -> ");
    put_id(text, graph->nodes[edge->head].name);
    ts_puts(text, " [");
    put_list(text, &edge->attributes);
    if (*distance) {
        put_label(text, " ", distance);
        ts_puts(text, ", constraint=false, ");
    }
    ts_puts(text, order ? "style=dashed, color=\"#dc2626\", fontcolor=\"#dc2626\"]\n"
                        : "color=\"#111827\"]\n");
}

void ts_write_dot(const tilesim_graph *graph, ts_text *text) {
    ts_puts(text, "digraph ");
    put_id(text, graph->name);
    ts_puts(text, " {\n");
    put_settings(text, &graph->loops->attributes, 2);
    ts_puts(text, "\n  fontname=Helvetica\n  node [shape=box, style=\"filled,rounded\", "
                  "fontname=Helvetica]\n  edge [fontname=Helvetica]\n");
    for (int i = 0, open = 0; i <= graph->node_count; i++) {
        int loop = i < graph->node_count ? graph->nodes[i].loop : 0,
            common = ts_graph_common_loop(graph, open, loop);
        for (; open != common; open = graph->loops[open].parent)
            ts_printf(text, "%*s}\n", 2 * graph->loops[open].depth, "");
        open_loops(text, graph, common, loop);
        open = loop;
        if (i < graph->node_count)
            put_node(text, &graph->nodes[i], 2 * graph->loops[loop].depth + 2);
    }
    ts_puts(text, graph->edge_count ? "\n" : "");
    for (int i = 0; i < graph->edge_count; i++)
        put_edge(text, graph, &graph->edges[i]);
    ts_puts(text, "}\n");
}

tilesim_status ts_write_graph_as_graphml(ts_arena *arena, const tilesim_graph *graph, ts_text *text,
                                         tilesim_error **error) {
    ts_graphml_column columns[] = {
        {"name", false, NULL},   {"loop", false, NULL},   {"op", false, NULL},
        {"by", false, NULL},     {"via", false, NULL},    {"reads", false, NULL},
        {"writes", false, NULL}, {"tile", false, NULL},   {"kind", true, NULL},
        {"wait", true, NULL},    {"distance", true, NULL}};
    ts_digraph digraph = {.node_count = graph->node_count, .arc_count = graph->edge_count};
    TS_NEW(arena, digraph.arcs, graph->edge_count);
    for (int i = 0; i < graph->edge_count; i++)
        digraph.arcs[i] = (ts_arc){graph->edges[i].tail, graph->edges[i].head, i};
    for (ts_graphml_column *column = columns; column < columns + TS_COUNT(columns); column++) {
        int count = column->of_arcs ? graph->edge_count : graph->node_count;
        TS_NEW(arena, column->values, count);
        for (int i = 0; i < count; i++)
            column->values[i] = value_of(column->of_arcs ? &graph->edges[i].attributes
                                                         : &graph->nodes[i].attributes,
                                         column->key);
    }
    for (int i = 0; i < graph->node_count; i++) {
        const ts_loop_syntax *loop = &graph->loops[graph->nodes[i].loop];
        columns[0].values[i] = graph->nodes[i].name;
        columns[1].values[i] = value_of(&loop->attributes, loop->take ? "take" : "for");
    }
    return ts_write_graphml(&digraph, columns, TS_COUNT(columns), text, error);
}
