/* The graph's loops are the kernel's, with calls written out.
 *
 * Warps and CTAs differ in the ways they take, and the graph has one way for each class of CTAs. A
 * loop has the trips of the warp that takes longest, rounded up. Each block in it is there in every
 * trip, with the share of its work and of its waits that falls in one. So totals are kept exactly.
 */
#include "tiles/draft.h"

enum {
    MOST_DEPTH = 12,
    MOST_CALL_DEPTH = TS_MOST_CALL_DEPTH + 1,
    UNROLLING = 4,
    LONGEST_UNROLLED = 36
};

typedef struct {
    ts_draft *draft;
    const ts_block_count *blocks;
    const ts_function *stack[MOST_CALL_DEPTH];
    int calls, depth;
} walk;

tilesim_status ts_add_node(ts_draft_scope *scope, ts_draft_kind kind, ts_source_line source,
                           ts_draft_node **node, tilesim_error **error) {
    ts_draft *draft = scope->draft;
    TS_PUSH(&draft->arena, draft->nodes, draft->node_count,
            (ts_draft_node){.kind = kind,
                            .source = source,
                            .last_line = source.line,
                            .loop = scope->loop,
                            .group = scope->commits});
    *node = &draft->nodes[draft->node_count - 1];
    return TILESIM_OK;
}

static tilesim_status add_function(walk *self, const ts_function *function, int loop, double scale,
                                   tilesim_error **error);

static bool is_on_stack(const walk *self, const ts_function *function) {
    for (int i = 0; i < self->calls; i++)
        if (self->stack[i] == function)
            return true;
    return false;
}

static const ts_instruction *call_in(const ts_function *function, int block) {
    const ts_block *own = &function->blocks[block];
    const ts_instruction *last =
        own->count ? &function->instructions[own->first + own->count - 1] : NULL;
    return last && last->opcode == TS_PTX_CALL ? last : NULL;
}

static bool may_call(const ts_instruction *call, const ts_function *callee) {
    return call && (call->callee ? call->callee == callee : callee->is_addressed);
}

/* A callee's work is shared among the places that call it by how often each does. What it calls of
 * itself is part of that work. */
static tilesim_status add_callees(walk *self, const ts_draft_scope *scope, int block, double scale,
                                  tilesim_error **error) {
    const ts_function *kernel = self->draft->profile->run->kernel;
    for (int i = 1; i < kernel->reached_count && self->calls < MOST_CALL_DEPTH; i++) {
        const ts_function *callee = kernel->reached[i];
        double calls = 0;
        if (!may_call(call_in(scope->function, block), callee) || is_on_stack(self, callee))
            continue;
        for (int f = 0; f < kernel->reached_count; f++)
            for (int at = 0; kernel->reached[f] != callee && at < kernel->reached[f]->block_count;
                 at++)
                if (may_call(call_in(kernel->reached[f], at), callee))
                    calls += ts_count_at(self->blocks, kernel->reached[f], at)->warps;
        TS_TRY(add_function(
            self, callee, scope->loop,
            scale * ts_count_at(self->blocks, scope->function, block)->warps / calls, error));
    }
    return TILESIM_OK;
}

static tilesim_status add_body(walk *self, ts_draft_scope *scope, int loop, double scale,
                               tilesim_error **error);

static bool retries(const ts_function *function, const ts_code_loop *loop) {
    for (int i = function->blocks[loop->header].first; i < function->blocks[loop->latch].first; i++)
        if (ts_has_word(&function->instructions[i], TS_WORD_CAS))
            return true;
    return false;
}

/* Whether it has a source that one of the instructions before it has from a load. */
static bool uses_loaded(const ts_instruction *first, int at, const bool *is_loaded) {
    const ts_instruction *own = &first[at];
    for (int before = 0; before < at; before++)
        for (int r = 0; is_loaded[before] && r < first[before].results; r++)
            for (int i = own->results - own->is_guarded; i < own->operand_count; i++)
                if (first[before].operands[r].reg ==
                    (i < own->results ? own->guard : own->operands[i]).reg)
                    return true;
    return false;
}

/* ptxas unrolls a short loop of one block again, if its loads can then go together. */
static int unrolling_of(const ts_draft *draft, const ts_function *function,
                        const ts_code_loop *loop) {
    const ts_block *block = &function->blocks[loop->header];
    const ts_instruction *first = &function->instructions[block->first];
    bool is_loaded[LONGEST_UNROLLED], gains = false;
    if (loop->latch != loop->header + 1 || block->count > LONGEST_UNROLLED)
        return 1;
    for (int at = 0; at < block->count; at++) {
        const ts_instruction *each = &first[at];
        bool loads = each->opcode == TS_PTX_LD, follows_load = uses_loaded(first, at, is_loaded);
        if (each->stays_rolled || draft->prices[function->index][block->first + at].branches ||
            ts_is_access(each) != loads || (follows_load && (loads || each->opcode == TS_PTX_BRA)))
            return 1;
        is_loaded[at] = loads || follows_load;
        gains |= loads;
    }
    return gains ? UNROLLING : 1;
}

/* `scale` turns the class's counts into those of one trip of the loop around. */
static tilesim_status add_loop(walk *self, ts_draft_scope *scope, int index, double scale,
                               tilesim_error **error) {
    const ts_function *function = scope->function;
    const ts_code_loop *loop = &function->loops[index];
    const ts_block_count *header = ts_count_at(self->blocks, function, loop->header);
    /* How long a warp waited for another is the interpreter's doing, so it is given one trip. */
    if (loop->polls && !retries(function, loop) && header->warps)
        scale *=
            fmax(1 - ts_count_at(self->blocks, function, loop->latch)->warps / header->warps, 0);
    double trips = ceil(
        scale * fmax(header->critical, header->warps / ts_cta_warps(self->draft->profile->run)) *
        (1 - 1e-9));
    trips = ceil(trips / unrolling_of(self->draft, function, loop));
    if (trips <= 1 || self->depth == MOST_DEPTH)
        return add_body(self, scope, index, scale, error);
    ts_draft_node *node;
    int outer = scope->loop;
    TS_TRY(ts_add_node(scope, TS_DRAFT_LOOP,
                       function->instructions[function->blocks[loop->header].first].source, &node,
                       error));
    node->trips = (int64_t)trips;
    scope->loop = self->draft->node_count - 1;
    self->depth++;
    TS_TRY(add_body(self, scope, index, scale / trips, error));
    self->depth--;
    TS_TRY(ts_add_node(scope, TS_DRAFT_LOOP_END, (ts_source_line){0}, &node, error));
    scope->loop = outer;
    return TILESIM_OK;
}

static tilesim_status add_body(walk *self, ts_draft_scope *scope, int loop, double scale,
                               tilesim_error **error) {
    const ts_function *function = scope->function;
    for (int at = function->loops[loop].header; at <= function->loops[loop].latch; at++) {
        const ts_block_count *count = ts_count_at(self->blocks, function, at);
        int inner = function->blocks[at].loop;
        if (inner != loop) {
            TS_TRY(add_loop(self, scope, inner, scale, error));
            at = function->loops[inner].latch;
        } else if (count->warps && function->blocks[at].count) {
            TS_TRY(ts_schedule_block(scope, at,
                                     (ts_block_share){scale * count->warps, scale * count->lanes,
                                                      scale * count->critical},
                                     error));
            TS_TRY(add_callees(self, scope, at, scale, error));
        }
    }
    return TILESIM_OK;
}

static tilesim_status add_function(walk *self, const ts_function *function, int loop, double scale,
                                   tilesim_error **error) {
    ts_draft_scope scope = {.draft = self->draft, .function = function, .loop = loop};
    TS_NEW(&self->draft->arena, scope.loaded_by, function->register_count);
    self->stack[self->calls++] = function;
    TS_TRY(add_body(self, &scope, 0, scale, error));
    self->calls--;
    return TILESIM_OK;
}

static tilesim_status add_up(ts_draft *draft, const ts_function *function, tilesim_error **error) {
    TS_TRY(ts_price_function(&draft->arena, function, &draft->prices[function->index], error));
    for (int i = 0; i < function->instruction_count; i++) {
        const ts_block_count *count =
            ts_count_at(draft->profile->blocks, function, function->instructions[i].block);
        if (!count->warps)
            continue;
        ts_instruction_price price = ts_price_as_run(draft, function, i);
        ts_add_price(&draft->total, &price, count->warps, count->lanes);
        draft->warp_instructions += count->warps;
        draft->code_instructions += draft->prices[function->index][i].issue;
    }
    return TILESIM_OK;
}

tilesim_status ts_draw_up(const ts_profile *profile, ts_draft *draft, tilesim_error **error) {
    const ts_function *kernel = profile->run->kernel;
    *draft = (ts_draft){.profile = profile};
    TS_NEW(&draft->arena, draft->prices, kernel->module->function_count);
    for (int i = 0; i < kernel->reached_count; i++)
        TS_TRY(add_up(draft, kernel->reached[i], error));
    for (int i = 0; i < profile->class_count; i++) {
        walk self = {.draft = draft, .blocks = profile->classes[i].blocks};
        draft->first_open = draft->node_count;
        TS_TRY(add_function(&self, kernel, -1, 1 / (double)profile->classes[i].ctas, error));
        draft->class_starts[i + 1] = draft->node_count;
    }
    return TILESIM_OK;
}
