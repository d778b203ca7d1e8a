/* Cutting a function into blocks, and putting them in the order in which a warp takes them.
 *
 * A warp always runs the lanes that are earliest in the function, so lanes that have parted meet
 * again as soon as they can, provided that every branch goes forward. Reverse postorder gives that,
 * except for the edges that close loops. Each loop is therefore laid out in one piece and given a
 * latch at its end. All its trips go back through the latch, so its lanes start each trip together
 * and leave it together. */
#include "ptx/reader.h"

typedef struct {
    int first, count;
    int *successors, successor_count; /* the targets, and then the block after it */
    int *predecessors, predecessor_count;
    bool falls_through, is_visited, is_header;
    int rank;           /* in reverse postorder */
    int header;         /* of the innermost loop around it, not counting its own; or -1 */
    int child, sibling; /* what lies directly in its loop, in order */
    int place, latch;   /* in the function as it is laid out */
} node;

typedef struct {
    ts_arena *scratch;
    ts_function *function;
    node *nodes;
    int count, ranked;
    int *by_rank, *stack;
    const ts_instruction *written;
} graph;

static tilesim_status cut(graph *self, tilesim_error **error) {
    int count = self->function->instruction_count, *block_of;
    bool *leads;
    TS_NEW(self->scratch, leads, count + 1);
    TS_NEW(self->scratch, block_of, count);
    for (int i = 0; i < count; i++) {
        leads[i + 1] |= ts_ends_block(self->written[i].opcode);
        for (int t = 0; t < self->written[i].target_count; t++)
            leads[self->written[i].targets[t]] = true;
    }
    for (int i = 0; i < count; i++) {
        if (!i || leads[i])
            TS_PUSH(self->scratch, self->nodes, self->count,
                    (node){.first = i, .header = -1, .child = -1, .sibling = -1});
        self->nodes[block_of[i] = self->count - 1].count++;
    }
    for (int i = 0; i < self->count; i++) {
        node *each = &self->nodes[i];
        const ts_instruction *last = &self->written[each->first + each->count - 1];
        each->falls_through = last->is_guarded || last->opcode < TS_PTX_BRA ||
                              last->opcode == TS_PTX_CALL || last->opcode > TS_PTX_TRAP;
        for (int t = 0; t < last->target_count + each->falls_through; t++)
            TS_PUSH(self->scratch, each->successors, each->successor_count,
                    t < last->target_count ? block_of[last->targets[t]] : i + 1);
    }
    return TILESIM_OK;
}

/* Blocks that nothing reaches get no rank. Until a block is ranked, `rank` counts its successors
 * that have been tried. */
static tilesim_status rank(graph *self, tilesim_error **error) {
    int *postorder, depth = 1;
    TS_NEW(self->scratch, postorder, self->count);
    TS_NEW(self->scratch, self->by_rank, self->count);
    TS_NEW(self->scratch, self->stack, self->count);
    TS_NEED(self->nodes);
    self->nodes->is_visited = true;
    while (depth) {
        int at = self->stack[depth - 1];
        node *top = &self->nodes[at];
        if (top->rank == top->successor_count) {
            postorder[self->ranked++] = self->stack[--depth];
            continue;
        }
        int next = top->successors[top->rank++];
        node *successor = &self->nodes[next];
        TS_PUSH(self->scratch, successor->predecessors, successor->predecessor_count, at);
        if (!successor->is_visited)
            self->stack[depth++] = next;
        successor->is_visited = true;
    }
    for (int i = 0; i < self->ranked; i++)
        self->nodes[self->by_rank[i] = postorder[self->ranked - 1 - i]].rank = i;
    return TILESIM_OK;
}

/* Walks back from the edges that close the loop. Inner loops have been found already. */
static void find_loop(graph *self, int header, int *seen_by) {
    node *nodes = self->nodes;
    int depth = 1;
    self->stack[0] = header;
    seen_by[header] = header + 1;
    while (depth) {
        const node *top = &nodes[self->stack[--depth]];
        for (int i = 0; i < top->predecessor_count; i++) {
            int before = top->predecessors[i];
            if (nodes[before].rank < nodes[header].rank)
                continue;
            nodes[header].is_header = true;
            if (seen_by[before] == header + 1)
                continue;
            seen_by[before] = header + 1;
            self->stack[depth++] = before;
            if (nodes[before].header < 0)
                nodes[before].header = header;
        }
    }
}

static tilesim_status add_block(graph *self, const node *from, int loop, tilesim_error **error) {
    ts_function *function = self->function;
    ts_block block = {.first = function->instruction_count, .loop = loop, .is_latch = !from};
    for (; from && block.count < from->count; block.count++) {
        ts_instruction *copy = &function->instructions[function->instruction_count++];
        *copy = self->written[from->first + block.count];
        copy->block = function->block_count;
        block.converges |= copy->opcode >= TS_PTX_LDMATRIX && copy->opcode <= TS_PTX_ELECT;
    }
    TS_PUSH(&function->module->arena, function->blocks, function->block_count, block);
    return TILESIM_OK;
}

static tilesim_status lay_out(graph *self, int first, int loop, int depth, tilesim_error **error) {
    ts_function *function = self->function;
    if (depth > TS_PTX_MOST_LOOP_DEPTH)
        return TS_BAD(TS_NOWHERE, "loops are nested over %d deep; use fewer",
                      TS_PTX_MOST_LOOP_DEPTH);
    for (int at = first; at >= 0; at = self->nodes[at].sibling) {
        node *each = &self->nodes[at];
        int own = each->is_header ? function->loop_count : loop;
        each->place = function->block_count;
        TS_TRY(add_block(self, each, own, error));
        if (!each->is_header)
            continue;
        TS_PUSH(&function->module->arena, function->loops, function->loop_count,
                (ts_code_loop){.parent = loop, .header = each->place});
        TS_TRY(lay_out(self, each->child, own, depth + 1, error));
        each->latch = function->loops[own].latch = function->block_count;
        TS_TRY(add_block(self, NULL, own, error));
        function->blocks[each->latch].next = each->place;
    }
    return TILESIM_OK;
}

static int place_of(const graph *self, const node *from, int successor) {
    const node *to = &self->nodes[from->successors[successor]];
    return to->rank <= from->rank ? to->latch : to->place;
}

tilesim_status ts_ptx_order_blocks(ts_arena *scratch, ts_function *function,
                                   tilesim_error **error) {
    graph self = {.scratch = scratch, .function = function, .written = function->instructions};
    ts_arena *arena = &function->module->arena;
    int *seen_by, first = -1;
    TS_TRY(cut(&self, error));
    TS_TRY(rank(&self, error));
    TS_NEW(scratch, seen_by, self.count);
    for (int i = self.ranked - 1; i >= 0; i--)
        find_loop(&self, self.by_rank[i], seen_by);
    for (int i = self.ranked - 1; i >= 0; i--) {
        node *each = &self.nodes[self.by_rank[i]];
        int *list = each->header < 0 ? &first : &self.nodes[each->header].child;
        each->sibling = *list;
        *list = self.by_rank[i];
    }
    TS_NEW(arena, function->instructions, function->instruction_count);
    function->instruction_count = 0;
    TS_PUSH(arena, function->loops, function->loop_count, (ts_code_loop){.parent = -1});
    TS_TRY(lay_out(&self, first, 0, 0, error));
    function->loops->latch = function->block_count - 1;
    for (int i = 0; i < self.ranked; i++) {
        const node *each = &self.nodes[self.by_rank[i]];
        ts_block *block = &function->blocks[each->place];
        ts_instruction *last = &function->instructions[block->first + block->count - 1];
        for (int t = 0; t < last->target_count; t++)
            last->targets[t] = place_of(&self, each, t);
        block->next = each->falls_through ? place_of(&self, each, last->target_count) : -1;
    }
    return TILESIM_OK;
}
