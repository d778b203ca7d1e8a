/* One block's instructions as nodes.
 *
 * ptxas moves loads up as far as their addresses allow, and a warp waits only where it first uses a
 * value. So an instruction's level is the number of the block's loads that it waits for in a row. A
 * load stays behind a store that may be to the same place. Each level gives the work that its loads
 * need, then those loads as one node, then its other work and its stores. A load fills a buffer
 * that its first user reads, and the graph's own rules make the edge. */
#include "tiles/draft.h"

typedef enum { BEFORE_LOADS, AFTER_LOADS, PARTS } part;

typedef struct {
    int level;
    part part;
    ts_chain chain;           /* the longest to its result, within its part of its level */
    int *inputs, input_count; /* earlier instructions of the block */
    ts_instruction_price price;
    const ts_site *far; /* if it leaves the SM's banks */
} placed;

typedef struct {
    ts_draft_scope *scope;
    const ts_instruction *instructions;
    int first, count, levels;
    int last_branch; /* plus 1 */
    ts_block_share share;
    placed *placed;
    ts_arena arena;
} schedule;

static bool brings_a_value(const schedule *self, int at) {
    return self->placed[at].far && self->instructions[at].results &&
           !self->placed[at].price.is_unused;
}

static bool may_overlap(const ts_instruction *store, const ts_instruction *load) {
    bool has_same_base = ts_source_of(store, 0)->reg == ts_source_of(load, 0)->reg &&
                         ts_source_of(store, 0)->offset == ts_source_of(load, 0)->offset;
    return !ts_has_word(load, TS_WORD_NC) &&
           (store->space == load->space || !store->space || !load->space) &&
           (!has_same_base || ts_has_word(load, TS_WORD_VOLATILE) ||
            store->offsets[0] == load->offsets[0]);
}

static tilesim_status follow(schedule *self, int at, int input, tilesim_error **error) {
    placed *own = &self->placed[at];
    own->level = TS_MAX(own->level, self->placed[input].level + brings_a_value(self, input));
    TS_PUSH(&self->arena, own->inputs, own->input_count, input);
    return TILESIM_OK;
}

/* A value from an earlier block that is still on its way counts as one load. `written_at` has, for
 * each register, the instruction of this block that last wrote it, plus 1. */
static tilesim_status find_level(schedule *self, int at, int *written_at, tilesim_error **error) {
    const ts_instruction *instruction = &self->instructions[at];
    placed *own = &self->placed[at];
    for (int i = instruction->results - instruction->is_guarded; i < instruction->operand_count;
         i++) {
        int reg = i < instruction->results ? instruction->guard.reg : instruction->operands[i].reg;
        if (reg >= 0 && written_at[reg])
            TS_TRY(follow(self, at, written_at[reg] - 1, error));
        else if (reg >= 0 && self->scope->loaded_by[reg] &&
                 !self->scope->draft->nodes[self->scope->loaded_by[reg] - 1].is_awaited)
            own->level = TS_MAX(own->level, 1);
    }
    /* Nothing that may wait is moved above a branch. */
    if (self->last_branch && (own->price.branches || ts_is_access(instruction)))
        TS_TRY(follow(self, at, self->last_branch - 1, error));
    self->last_branch = own->price.branches ? at + 1 : self->last_branch;
    bool is_ordered =
        instruction->opcode == TS_PTX_MEMBAR ||
        (instruction->opcode >= TS_PTX_CP_COMMIT && instruction->opcode <= TS_PTX_CP_WAIT_ALL);
    for (int before = at - 1, stores = 0;
         (ts_is_access(instruction) || is_ordered) && before >= 0 && stores < TS_LANES; before--) {
        const ts_instruction *other = &self->instructions[before];
        bool writes = ts_is_store(other) || ts_is_atomic(other);
        stores += writes;
        if (writes && instruction->results && may_overlap(other, instruction))
            TS_TRY(follow(self, at, before, error));
        else if (is_ordered || other->opcode == TS_PTX_MEMBAR)
            own->level = TS_MAX(own->level, self->placed[before].level);
    }
    for (int i = 0; i < instruction->results; i++)
        if (instruction->operands[i].reg >= 0)
            written_at[instruction->operands[i].reg] = at + 1;
    own->level =
        ts_ends_block(instruction->opcode) ? TS_MAX(own->level, self->levels - 1) : own->level;
    self->levels = TS_MAX(self->levels, own->level + 1);
    return TILESIM_OK;
}

static bool asks_for_data(const schedule *self, int at) {
    return brings_a_value(self, at) ||
           (self->placed[at].far && self->instructions[at].opcode == TS_PTX_CP_ASYNC);
}

static void find_parts_and_chains(schedule *self) {
    for (int at = self->count - 1; at >= 0; at--) {
        const placed *own = &self->placed[at];
        self->placed[at].part = asks_for_data(self, at) ? BEFORE_LOADS : own->part;
        for (int i = 0; own->part == BEFORE_LOADS && i < own->input_count; i++)
            if (self->placed[own->inputs[i]].level == own->level)
                self->placed[own->inputs[i]].part = BEFORE_LOADS;
    }
    for (placed *own = self->placed; own < self->placed + self->count; own++) {
        for (int i = 0; i < own->input_count; i++) {
            const placed *input = &self->placed[own->inputs[i]];
            if (input->level == own->level && input->part == own->part &&
                ts_chain_length(input->chain) > ts_chain_length(own->chain))
                own->chain = input->chain;
        }
        own->chain = ts_chain_add(own->chain, own->price.chain, 1);
    }
}

static void cite(ts_draft_node *node, ts_source_line source) {
    if (!node->source.file) {
        node->source = source;
        node->last_line = source.line;
    } else if (node->source.file == source.file) {
        node->source.line = TS_MIN(node->source.line, source.line);
        node->last_line = TS_MAX(node->last_line, source.line);
    }
}

/* The last node if it is of this kind and `may_join`, or else a new one. */
static tilesim_status node_for(schedule *self, ts_draft_kind kind, bool may_join,
                               ts_draft_node **node, tilesim_error **error) {
    ts_draft *draft = self->scope->draft;
    *node = draft->node_count > draft->first_open ? &draft->nodes[draft->node_count - 1] : NULL;
    return may_join && *node && (*node)->kind == kind
               ? TILESIM_OK
               : ts_add_node(self->scope, kind, (ts_source_line){0}, node, error);
}

/* Lists the loads that the instruction is the first to wait for. */
static tilesim_status await(schedule *self, int at, int **loads, int *count,
                            tilesim_error **error) {
    const ts_instruction *instruction = &self->instructions[at];
    ts_draft *draft = self->scope->draft;
    for (int i = instruction->results; i < instruction->operand_count; i++) {
        int reg = instruction->operands[i].reg, load = reg < 0 ? 0 : self->scope->loaded_by[reg];
        if (!load || draft->nodes[load - 1].is_awaited)
            continue;
        /* A move of a value that is on its way is no more than a new name for it. */
        if (instruction->opcode == TS_PTX_MOV && instruction->operands->reg >= 0) {
            self->scope->loaded_by[instruction->operands->reg] = load;
            continue;
        }
        draft->nodes[load - 1].is_awaited =
            self->share.critical >= draft->nodes[load - 1].waits / 2;
        if (!*count || (*loads)[*count - 1] != load - 1)
            TS_PUSH(&draft->arena, *loads, *count, load - 1);
    }
    return TILESIM_OK;
}

static tilesim_status add_work(schedule *self, int level, part own_part, tilesim_error **error) {
    ts_draft_node made = {0}, *node;
    ts_chain longest = {0};
    for (int at = 0; at < self->count; at++) {
        const ts_instruction *instruction = &self->instructions[at];
        const placed *own = &self->placed[at];
        if (own->level != level || own->part != own_part)
            continue;
        TS_TRY(await(self, at, &made.awaited, &made.awaited_count, error));
        ts_add_price(&made.work, &own->price, self->share.warps, self->share.lanes);
        made.own_issue += self->share.critical * own->price.issue;
        longest = ts_chain_length(own->chain) > ts_chain_length(longest) ? own->chain : longest;
        made.product = own->price.tensor_flops ? instruction : made.product;
        if (own->price.issue || own->price.tensor_flops)
            cite(&made, instruction->source);
    }
    if (!made.work.issue && !made.product && !made.awaited_count)
        return TILESIM_OK;
    TS_TRY(node_for(self, TS_DRAFT_WORK, !made.awaited_count, &node, error));
    if (node->product && made.product && node->product->types[1] != made.product->types[1])
        TS_TRY(node_for(self, TS_DRAFT_WORK, false, &node, error));
    ts_add_price(&node->work, &made.work, 1, 1);
    node->work.chain = ts_chain_add(node->work.chain, longest, self->share.critical);
    node->own_issue += made.own_issue;
    node->product = made.product ? made.product : node->product;
    node->awaited = made.awaited_count ? made.awaited : node->awaited;
    node->awaited_count += made.awaited_count;
    cite(node, made.source);
    cite(node, (ts_source_line){made.source.file, made.last_line});
    return TILESIM_OK;
}

static ts_draft_kind kind_of(const ts_instruction *instruction) {
    return ts_is_atomic(instruction)  ? TS_DRAFT_ATOMIC
           : ts_is_store(instruction) ? TS_DRAFT_STORE
           : instruction->results     ? TS_DRAFT_LOAD
                                      : TS_DRAFT_COPY;
}

/* A warp waits for the farthest of the node's requests, which are taken to be independent. */
static tilesim_status add_access(schedule *self, int at, ts_draft_node *node,
                                 tilesim_error **error) {
    ts_draft *draft = self->scope->draft;
    const ts_instruction *instruction = &self->instructions[at];
    const ts_traffic_of_site *far = &self->placed[at].far->far;
    if (!node->traffic) {
        TS_NEW(&draft->arena, node->traffic, 1);
        for (int i = 0; i < TS_DISTANCES; i++)
            node->wait_shares[i] = 1;
    }
    ts_add_traffic(
        node->traffic, far,
        self->share.warps /
            ts_count_at(draft->profile->blocks, self->scope->function, instruction->block)->warps);
    node->waits = fmin(self->share.critical, 1);
    double within = 0;
    for (int i = 0; i < TS_DISTANCES; i++)
        node->wait_shares[i] *= pow(fmin(within += far->reused_requests[i] / far->requests, 1),
                                    fmax(self->share.critical, 1));
    for (int i = 0; i < instruction->results && node->kind == TS_DRAFT_LOAD; i++)
        if (instruction->operands[i].reg >= 0)
            self->scope->loaded_by[instruction->operands[i].reg] = (int)(node - draft->nodes) + 1;
    cite(node, instruction->source);
    return TILESIM_OK;
}

static tilesim_status add_accesses(schedule *self, int level, ts_draft_kind kind,
                                   tilesim_error **error) {
    ts_draft_node *node = NULL;
    for (int at = 0; at < self->count; at++) {
        const ts_instruction *instruction = &self->instructions[at];
        if (self->placed[at].level != level || !self->placed[at].far ||
            kind_of(instruction) != kind)
            continue;
        if (!node)
            TS_TRY(node_for(self, kind, false, &node, error));
        TS_TRY(add_access(self, at, node, error));
        node->is_answered |= kind == TS_DRAFT_ATOMIC && brings_a_value(self, at);
    }
    return TILESIM_OK;
}

/* Fences, barriers and the marks of cp.async. One that the longest warp seldom meets is left out.
 */
static tilesim_status add_orders(schedule *self, int level, tilesim_error **error) {
    ts_draft_node *node;
    for (int at = 0; at < self->count; at++) {
        const ts_instruction *instruction = &self->instructions[at];
        ts_opcode opcode = instruction->opcode;
        bool waits = opcode == TS_PTX_CP_WAIT || opcode == TS_PTX_CP_WAIT_ALL,
             fences = opcode == TS_PTX_MEMBAR && !ts_has_word(instruction, TS_WORD_CTA),
             meets = opcode == TS_PTX_BAR && !ts_has_word(instruction, TS_WORD_ARRIVE);
        if (self->placed[at].level != level)
            continue;
        self->scope->commits += opcode == TS_PTX_CP_COMMIT || opcode == TS_PTX_CP_WAIT_ALL;
        if (!(waits || fences || meets) || self->share.critical < 0.5)
            continue;
        TS_TRY(ts_add_node(self->scope,
                           waits    ? TS_DRAFT_WORK
                           : fences ? TS_DRAFT_FENCE
                                    : TS_DRAFT_BARRIER,
                           instruction->source, &node, error));
        node->waits_for_copies = waits;
        if (opcode == TS_PTX_CP_WAIT && instruction->operands->bank == TS_IN_CONSTANTS)
            node->pending_groups =
                (int)(ts_constant_value(self->scope->function->module, instruction->operands) %
                      TS_DISTANCES);
    }
    return TILESIM_OK;
}

static tilesim_status add_nodes(schedule *self, tilesim_error **error) {
    const ts_draft_scope *scope = self->scope;
    int *written_at;
    TS_NEW(&self->arena, self->placed, self->count);
    TS_NEW(&self->arena, written_at, scope->function->register_count);
    for (int at = 0; at < self->count; at++) {
        const ts_site *site = ts_is_access(&self->instructions[at])
                                  ? scope->draft->profile->sites[self->instructions[at].site]
                                  : NULL;
        self->placed[at] =
            (placed){.part = AFTER_LOADS,
                     .price = ts_price_as_run(scope->draft, scope->function, self->first + at),
                     .far = site && site->far.requests ? site : NULL};
        TS_TRY(find_level(self, at, written_at, error));
    }
    find_parts_and_chains(self);
    for (int level = 0; level < self->levels; level++) {
        TS_TRY(add_work(self, level, BEFORE_LOADS, error));
        TS_TRY(add_accesses(self, level, TS_DRAFT_LOAD, error));
        TS_TRY(add_accesses(self, level, TS_DRAFT_COPY, error));
        TS_TRY(add_work(self, level, AFTER_LOADS, error));
        TS_TRY(add_accesses(self, level, TS_DRAFT_STORE, error));
        TS_TRY(add_accesses(self, level, TS_DRAFT_ATOMIC, error));
        TS_TRY(add_orders(self, level, error));
    }
    return TILESIM_OK;
}

tilesim_status ts_schedule_block(ts_draft_scope *scope, int block, ts_block_share share,
                                 tilesim_error **error) {
    const ts_block *own = &scope->function->blocks[block];
    schedule self = {.scope = scope,
                     .instructions = &scope->function->instructions[own->first],
                     .first = own->first,
                     .count = own->count,
                     .share = share};
    tilesim_status status = add_nodes(&self, error);
    ts_arena_release(&self.arena);
    return status;
}
