/* Issue order: file order, except that an item follows what it needs in the same step. */
#include "graph/kernel.h"

#include "base/heap.h"
#include "graph/topology.h"

/* The vertices are the nodes, then each loop once for each group. */
typedef struct {
    ts_kernel *kernel;
    ts_digraph digraph;
    int *position; /* in the file, from 1; 0 for a loop that the group has no part in */
    int *unmet, *first_arc, *next_arc;
} ordering;

static int loop_vertex(const ts_kernel *kernel, int loop, int group) {
    return kernel->node_count + loop * kernel->group_count + group;
}

static int vertex_in(const ts_kernel *kernel, int loop, int node, int *ahead) {
    const ts_node *inner = &kernel->nodes[node];
    *ahead = inner->loop == loop ? inner->ahead : 0;
    return inner->loop == loop
               ? node
               : loop_vertex(kernel, ts_kernel_child_loop(kernel, loop, inner->loop), inner->group);
}

static tilesim_status add_constraint(ordering *state, int index, tilesim_error **error) {
    ts_kernel *kernel = state->kernel;
    const ts_edge *edge = &kernel->edges[index];
    const ts_node *tail = &kernel->nodes[edge->tail], *head = &kernel->nodes[edge->head];
    if (edge->turn || tail->group != head->group)
        return TILESIM_OK;
    int tail_ahead, head_ahead;
    ts_arc arc = {vertex_in(kernel, edge->loop, edge->tail, &tail_ahead),
                  vertex_in(kernel, edge->loop, edge->head, &head_ahead), index};
    int slack = edge->distance + tail_ahead - head_ahead;
    if (slack < 0)
        return TS_BAD(edge->where,
                      "'%s' runs %d ahead, so it would wait for a '%s' that its own group issues "
                      "later (distance %d, ahead %d); lower its ahead, or add stages",
                      head->syntax->name, head_ahead, tail->syntax->name, edge->distance,
                      tail_ahead);
    if (slack > 0)
        return TILESIM_OK;
    state->unmet[arc.head]++;
    state->next_arc[state->digraph.arc_count] = state->first_arc[arc.tail];
    state->digraph.arcs[state->digraph.arc_count++] = arc;
    state->first_arc[arc.tail] = state->digraph.arc_count;
    return TILESIM_OK;
}

static tilesim_status report_cycle(ordering *state, tilesim_error **error) {
    ts_kernel *kernel = state->kernel;
    int *cycle, length;
    TS_TRY(ts_find_cycle(kernel->arena, &state->digraph, &cycle, &length, error));
    ts_text names = {0};
    const ts_edge *edge = &kernel->edges[cycle[0]];
    for (int i = 0; i < TS_MIN(length, 50); i++) {
        edge = &kernel->edges[cycle[i]];
        ts_printf(&names, "%s -> ", kernel->nodes[edge->tail].syntax->name);
    }
    tilesim_status status =
        TS_BAD(edge->where, "dependency cycle: %s%s; remove an edge, or give one a distance",
               ts_text_string(&names), kernel->nodes[edge->head].syntax->name);
    ts_text_release(&names);
    return status;
}

static tilesim_status issue(ts_kernel *kernel, int vertex, tilesim_error **error) {
    int beyond = vertex - kernel->node_count, inner = beyond / kernel->group_count;
    ts_items *program =
        beyond < 0
            ? &kernel->loops[kernel->nodes[vertex].loop].programs[kernel->nodes[vertex].group]
            : &kernel->loops[kernel->loops[inner].parent].programs[beyond % kernel->group_count];
    TS_PUSH(kernel->arena, program->items, program->count, beyond < 0 ? vertex : -inner);
    return TILESIM_OK;
}

tilesim_status ts_order_issue(ts_kernel *kernel, tilesim_error **error) {
    int vertices = loop_vertex(kernel, kernel->loop_count, 0), left = 0;
    ordering state = {.kernel = kernel, .digraph = {.node_count = vertices}};
    ts_heap ready = {0};
    TS_NEW(kernel->arena, state.position, vertices);
    TS_NEW(kernel->arena, state.unmet, vertices);
    TS_NEW(kernel->arena, state.first_arc, vertices);
    TS_NEW(kernel->arena, state.next_arc, kernel->edge_count);
    TS_NEW(kernel->arena, state.digraph.arcs, kernel->edge_count);
    TS_NEW(kernel->arena, ready.entries, vertices + 1);
    for (int i = 0; i < kernel->loop_count; i++)
        TS_NEW(kernel->arena, kernel->loops[i].programs, kernel->group_count);
    for (int i = kernel->node_count - 1; i >= 0; i--) {
        state.position[i] = i + 1;
        for (int loop = kernel->nodes[i].loop; loop; loop = kernel->loops[loop].parent)
            state.position[loop_vertex(kernel, loop, kernel->nodes[i].group)] = i + 1;
    }
    for (int i = 0; i < kernel->edge_count; i++)
        TS_TRY(add_constraint(&state, i, error));
    for (int vertex = 0; vertex < vertices; vertex++) {
        left += state.position[vertex] > 0;
        if (state.position[vertex] && !state.unmet[vertex])
            ts_heap_push(&ready, state.position[vertex], vertex);
    }
    for (; ready.count; left--) {
        int vertex = (int)ts_heap_id(ts_heap_pop(&ready));
        TS_TRY(issue(kernel, vertex, error));
        for (int arc = state.first_arc[vertex]; arc; arc = state.next_arc[arc - 1]) {
            int head = state.digraph.arcs[arc - 1].head;
            if (--state.unmet[head] == 0)
                ts_heap_push(&ready, state.position[head], head);
        }
    }
    return left ? report_cycle(&state, error) : TILESIM_OK;
}
