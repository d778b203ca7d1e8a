/* Parsing a loop's `order`, such as "math: qk(j+1); pv(j); for e". */
#include "graph/graph.h"

typedef struct {
    tilesim_graph *graph;
    ts_arena scratch;
    ts_names node_names;
    uint64_t *named_in; /* per node, then per loop: the groups whose order has it so far */
    int loop, group;
    ts_scanner in;
} reader;

static uint64_t *named_in(const reader *self, int item) {
    return &self->named_in[item >= 0 ? item : self->graph->node_count - item];
}

static tilesim_status read_label(reader *self, const char *name, tilesim_error **error) {
    const tilesim_graph *graph = self->graph;
    ts_suggestion suggestion = {.wanted = name};
    if ((self->group = ts_graph_find_group(graph, name)) >= 0)
        return TILESIM_OK;
    for (int i = 0; i < graph->group_count; i++)
        ts_suggest(&suggestion, graph->groups[i].name);
    return TS_BAD(self->in.where, "unknown warp group '%s' in `order`; %s", name,
                  ts_suggestion_remedy(&suggestion).text);
}

/* Of several loops with one variable, each mention takes the next. */
static tilesim_status read_inner_loop(reader *self, ts_order_entry *entry, tilesim_error **error) {
    const tilesim_graph *graph = self->graph;
    const char *name;
    TS_TRY(ts_scan_name(&self->in, &name, error));
    for (int loop = self->loop + 1; loop < graph->loop_count; loop++)
        if (graph->loops[loop].parent == self->loop &&
            ts_equal(graph->symbols[graph->loops[loop].variable].name, name) &&
            !(*named_in(self, -loop) >> self->group & 1)) {
            entry->item = -loop;
            return TILESIM_OK;
        }
    return TS_BAD(entry->where,
                  "`order` has 'for %s', and no further loop over %s lies directly in this one; "
                  "remove it, or correct the variable",
                  name, name);
}

static tilesim_status read_iteration(reader *self, ts_order_entry *entry, tilesim_error **error) {
    const tilesim_graph *graph = self->graph;
    const char *variable = graph->symbols[graph->loops[self->loop].variable].name;
    ts_scanner *in = &self->in;
    if (!ts_scan_accept(in, "("))
        return TILESIM_OK;
    if (!ts_scan_accept(in, variable))
        return ts_scan_unexpected(in, ts_phrase_of("%s or %s + N", variable, variable).text, error);
    if (ts_scan_peek(in) == '+' || ts_scan_peek(in) == '-')
        TS_TRY(ts_scan_expr(in, &entry->ahead, error));
    return ts_scan_expect(in, ")", error);
}

static tilesim_status read_node(reader *self, const char *name, ts_order_entry *entry,
                                tilesim_error **error) {
    const tilesim_graph *graph = self->graph;
    if ((entry->item = ts_names_find(&self->node_names, name)) < 0)
        return TS_BAD(entry->where, "unknown node '%s' in `order`; %s", name,
                      ts_remedy_from_names(&self->node_names, name).text);
    const ts_node_syntax *node = &graph->nodes[entry->item];
    if (node->loop != self->loop)
        return TS_BAD(entry->where,
                      "'%s' is not directly in this loop; name it in its own loop's `order`, and "
                      "an inner loop here as 'for VARIABLE'",
                      name);
    if (!node->group_varies && node->group != self->group &&
        !(node->other_groups >> self->group & 1))
        return TS_BAD(entry->where, "'%s' is run by %s, not %s; move it to that group's order",
                      name, graph->groups[node->group].name, graph->groups[self->group].name);
    if (*named_in(self, entry->item) >> self->group & 1)
        return TS_BAD(entry->where, "'%s' is twice in the order of %s; name it once", name,
                      graph->groups[self->group].name);
    if (node->ahead)
        return TS_BAD(node->ahead->where,
                      "'%s' has `ahead`, and its loop's `order` also places it; remove `ahead`",
                      name);
    return read_iteration(self, entry, error);
}

static tilesim_status read_item(reader *self, tilesim_error **error) {
    ts_scanner *in = &self->in;
    ts_order_entry entry = {.group = self->group, .where = in->where};
    const char *name;
    TS_TRY(ts_scan_name(in, &name, error));
    if (ts_scan_accept(in, ":"))
        return read_label(self, name, error);
    if (self->group < 0)
        return TS_BAD(entry.where,
                      "`order` does not say whose it is; begin with a group, as in "
                      "\"%s: %s\"",
                      self->graph->groups->name, name);
    if (ts_equal(name, "for") && ts_is_letter(ts_scan_peek(in)))
        TS_TRY(read_inner_loop(self, &entry, error));
    else
        TS_TRY(read_node(self, name, &entry, error));
    *named_in(self, entry.item) |= UINT64_C(1) << self->group;
    ts_loop_syntax *loop = &self->graph->loops[self->loop];
    TS_PUSH(in->arena, loop->order, loop->order_count, entry);
    return ts_scan_end_item(in, error);
}

static tilesim_status index_nodes(reader *self, tilesim_error **error) {
    const tilesim_graph *graph = self->graph;
    TS_NEW(&self->scratch, self->named_in, graph->node_count + graph->loop_count);
    for (int i = 0; i < graph->node_count; i++)
        TS_NEED(ts_names_put(&self->node_names, &self->scratch, graph->nodes[i].name, i));
    return TILESIM_OK;
}

static tilesim_status read_orders(reader *self, tilesim_error **error) {
    tilesim_graph *graph = self->graph;
    for (self->loop = 1; self->loop < graph->loop_count; self->loop++) {
        const ts_attribute *order =
            ts_attributes_find(&graph->loops[self->loop].attributes, "order");
        if (!order)
            continue;
        if (graph->launches)
            return TS_BAD(order->where, "`order` is for the warp groups of a kernel; order "
                                        "launches by their place in the file, or by edges");
        if (!self->named_in)
            TS_TRY(index_nodes(self, error));
        self->group = graph->group_count == 1 ? 0 : -1;
        self->in = ts_scanner_on(&graph->arena, order);
        while (ts_scan_next_item(&self->in))
            TS_TRY(read_item(self, error));
    }
    return TILESIM_OK;
}

tilesim_status ts_graph_parse_orders(tilesim_graph *graph, tilesim_error **error) {
    reader self = {.graph = graph};
    tilesim_status status = read_orders(&self, error);
    ts_arena_release(&self.scratch);
    return status;
}
