/* One CTA as a flat graph, in the order that its groups issue, with sizes on the nodes. */
#include "frontend/write.h"

#include "graph/work.h"
#include <inttypes.h>
#include <stdlib.h>

enum { MOST_UNROLLED = 200000 };

typedef struct {
    int node, flat;
    int64_t *passes; /* per depth: the iteration across re-entries */
    int64_t *place;  /* per depth: the step that issues it, and its position in that step */
    int depth;
    int64_t member;
} instance;

typedef struct {
    ts_walker walker;
    ts_arena *arena;
    instance *instances;
    int count;
    int **of_node, *node_counts;
    tilesim_status status;
    tilesim_error **error;
} unroller;

static int position_in(const ts_items *program, int item) {
    int position = 0;
    while (program->items[position] != item)
        position++;
    return position;
}

static tilesim_status add_instance(unroller *state, int index, tilesim_error **error) {
    const ts_kernel *kernel = state->walker.kernel;
    const ts_node *node = &kernel->nodes[index];
    instance added = {.node = index, .depth = kernel->loops[node->loop].depth, .member = -1};
    if (node->selector)
        added.member = ts_eval(node->selector, state->walker.frame, &state->walker.fault);
    TS_NEW(state->arena, added.passes, added.depth + 1);
    TS_NEW(state->arena, added.place, 2 * added.depth + 2);
    for (int loop = node->loop, item = index; loop >= 0;
         item = -loop, loop = kernel->loops[loop].parent) {
        int depth = kernel->loops[loop].depth;
        added.passes[depth] = state->walker.passes[loop];
        added.place[2 * depth] = added.passes[depth] - (item == index ? node->ahead : 0);
        added.place[2 * depth + 1] =
            kernel->loop_count > 1 ? position_in(&kernel->loops[loop].programs[node->group], item)
                                   : 0;
    }
    TS_PUSH(state->arena, state->of_node[index], state->node_counts[index], state->count);
    TS_PUSH(state->arena, state->instances, state->count, added);
    return TILESIM_OK;
}

static bool visit(ts_walker *walker, int node) {
    unroller *state = (unroller *)walker;
    if (!walker->kernel->nodes[node].hidden)
        state->status = add_instance(state, node, state->error);
    return state->status == TILESIM_OK;
}

typedef struct {
    instance *of;
    int group, position;
} issued;

static int compare_issued(const void *left, const void *right) {
    const issued *a = left, *b = right;
    for (int i = 0; a->group == b->group && i < 2 * TS_MIN(a->of->depth, b->of->depth) + 2; i++)
        if (a->of->place[i] != b->of->place[i])
            return a->of->place[i] < b->of->place[i] ? -1 : 1;
    return a->group != b->group ? a->group - b->group : a->position - b->position;
}

static tilesim_status put_ops(ts_arena *arena, const ts_kernel *kernel, const ts_node *node,
                              ts_attributes *attributes, tilesim_error **error) {
    ts_scope scope = kernel->scope;
    ts_phrase list = {{0}};
    scope.loop = node->loop;
    for (int i = 0; i < node->syntax->ops.count; i++) {
        double count;
        TS_TRY(ts_compile_real(&scope.compiler, node->syntax->ops.items[i].value, &count, error));
        list = ts_phrase_of("%s%s%s = %.6g", list.text, i ? "; " : "",
                            node->syntax->ops.items[i].name, count);
    }
    return list.text[0] ? ts_attributes_add(arena, attributes, "ops", list.text, error)
                        : TILESIM_OK;
}

static tilesim_status copy_observed(ts_arena *arena, const ts_node *node, ts_attributes *attributes,
                                    tilesim_error **error) {
    static const char *const keys[] = {"slots", "chain", "via"};
    for (int i = 0; i < TS_COUNT(keys); i++) {
        const ts_attribute *given = ts_attributes_find(&node->syntax->attributes, keys[i]);
        if (given)
            TS_TRY(ts_attributes_put(arena, attributes, *given, error));
    }
    return TILESIM_OK;
}

static tilesim_status describe(unroller *state, const instance *each, ts_node_syntax *flat,
                               tilesim_error **error) {
    ts_arena *arena = state->arena;
    const ts_kernel *kernel = state->walker.kernel;
    const ts_node *node = &kernel->nodes[each->node];
    const char *group = kernel->groups[node->group].name;
    ts_attributes *attributes = &flat->attributes;
    const ts_attribute *by = ts_attributes_find(&node->syntax->attributes, "by");
    ts_text name = {0};
    ts_printf(&name, each->depth ? "%s#%" PRId64 : "%s", node->syntax->name,
              each->passes[each->depth] - 1);
    *flat = (ts_node_syntax){.name = name.failed ? NULL : ts_strdup(arena, name.data),
                             .op = node->op,
                             .group = node->group};
    ts_text_release(&name);
    TS_NEED(flat->name);
    TS_TRY(ts_attributes_add(arena, attributes, "op", ts_op_names[node->op], error));
    if (node->op == TS_BARRIER)
        return by ? ts_attributes_put(arena, attributes, *by, error) : TILESIM_OK;
    TS_TRY(ts_attributes_add(
        arena, attributes, "by",
        each->member < 0 ? group : ts_phrase_of("%s[%" PRId64 "]", group, each->member).text,
        error));
    if (node->op == TS_FENCE)
        return TILESIM_OK;
    if (node->op == TS_DELAY)
        return ts_attributes_add(arena, attributes, "cycles",
                                 ts_phrase_of("%" PRId64, node->delay_cycles).text, error);
    ts_phrase tile = ts_phrase_of(node->op == TS_MMA ? "%" PRId64 "x%" PRId64 "x%" PRId64
                                                     : "%" PRId64 "x%" PRId64,
                                  node->rows, node->columns, node->depth);
    TS_TRY(ts_attributes_add(arena, attributes, "tile", tile.text, error));
    TS_TRY(ts_attributes_add(arena, attributes, "dtype", ts_dtype_names[node->dtype], error));
    if (node->split_columns)
        TS_TRY(ts_attributes_add(arena, attributes, "split", "n", error));
    if (node->code)
        return copy_observed(arena, node, attributes, error);
    if (node->price)
        return put_ops(arena, kernel, node, attributes, error);
    return ts_attributes_add(arena, attributes, "via", ts_via_names[node->via], error);
}

/* The last execution of a node whose iteration at this depth is at most `pass`, or -1. */
static int last_up_to(const unroller *state, int node, int depth, int64_t pass) {
    int low = 0, high = state->node_counts[node];
    while (low < high) {
        int middle = (low + high) / 2;
        if (state->instances[state->of_node[node][middle]].passes[depth] <= pass)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? state->of_node[node][low - 1] : -1;
}

/* Joins the tail's last execution in one iteration to the head's first in another. */
static tilesim_status unroll_edge(unroller *state, const ts_edge *edge, tilesim_graph *flat,
                                  tilesim_error **error) {
    const ts_kernel *kernel = state->walker.kernel;
    int depth = kernel->loops[edge->loop].depth,
        tail_node = edge->tail - (kernel->nodes[edge->tail].op == TS_BARRIER);
    ts_edge plain = *edge;
    ts_attributes attributes = {0};
    plain.distance = 0;
    plain.across = 0;
    TS_TRY(ts_edge_attributes(state->arena, kernel, &plain, &attributes, error));
    int64_t joined = -1;
    for (int i = 0; i < state->node_counts[edge->head]; i++) {
        const instance *head = &state->instances[state->of_node[edge->head][i]];
        int64_t pass = head->passes[depth] - edge->distance;
        int tail = last_up_to(state, tail_node, depth, pass);
        if (tail < 0 || pass == joined || state->instances[tail].passes[depth] != pass)
            continue;
        joined = pass;
        TS_PUSH(state->arena, flat->edges, flat->edge_count,
                (ts_edge_syntax){.tail = state->instances[tail].flat,
                                 .head = head->flat,
                                 .attributes = attributes});
    }
    return TILESIM_OK;
}

static tilesim_status collect(unroller *state, tilesim_error **error) {
    const ts_kernel *kernel = state->walker.kernel;
    TS_NEW(state->arena, state->walker.frame, ts_kernel_slots(kernel));
    TS_NEW(state->arena, state->walker.passes, kernel->loop_count);
    TS_NEW(state->arena, state->of_node, kernel->node_count);
    TS_NEW(state->arena, state->node_counts, kernel->node_count);
    bool whole = ts_walk_cta(&state->walker, 0, 0);
    TS_TRY(state->status);
    TS_TRY(ts_fault_report(&state->walker.fault, error));
    if (!whole)
        return TS_BAD(kernel->graph->loops[0].where,
                      "one CTA has over the limit of %d executions to unroll; use smaller sizes",
                      MOST_UNROLLED);
    return TILESIM_OK;
}

tilesim_status ts_unrolled_graph(ts_arena *arena, const ts_kernel *kernel, tilesim_graph *flat,
                                 tilesim_error **error) {
    unroller state = {.walker = {.kernel = kernel,
                                 .visit = visit,
                                 .take_step = kernel->ctas / kernel->cluster_ctas,
                                 .take_end = INT64_MAX,
                                 .steps_left = MOST_UNROLLED},
                      .arena = arena,
                      .error = error};
    TS_TRY(collect(&state, error));
    *flat =
        (tilesim_graph){.name = kernel->graph->name, .loop_count = 1, .node_count = state.count};
    issued *order;
    TS_NEW(arena, flat->loops, 1);
    TS_NEW(arena, flat->nodes, state.count);
    TS_NEW(arena, order, state.count);
    ts_text warps = {0};
    for (const ts_group *group = kernel->groups;
         group < TS_END(kernel->groups, kernel->group_count); group++)
        ts_printf(&warps, "%s%s[%d] = %d", warps.length ? "; " : "", group->name, group->members,
                  group->warps);
    tilesim_status status = warps.failed
                                ? TS_NO_MEMORY()
                                : ts_attributes_add(arena, &flat->loops->attributes, "warps",
                                                    ts_text_string(&warps), error);
    ts_text_release(&warps);
    TS_TRY(status);
    for (int i = 0; i < state.count; i++)
        order[i] = (issued){&state.instances[i], kernel->nodes[state.instances[i].node].group, i};
    qsort(order, (size_t)state.count, sizeof *order, compare_issued);
    for (int i = 0; i < state.count; i++) {
        order[i].of->flat = i;
        TS_TRY(describe(&state, order[i].of, &flat->nodes[i], error));
    }
    /* Turn-taking has no flat form: its two ends are different members of one node. */
    for (const ts_edge *edge = kernel->edges; edge < TS_END(kernel->edges, kernel->edge_count);
         edge++)
        if (!edge->hidden && !edge->turn)
            TS_TRY(unroll_edge(&state, edge, flat, error));
    return TILESIM_OK;
}
