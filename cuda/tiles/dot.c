/* A draft as DOT. */
#include "tiles/draft.h"

#include <inttypes.h>

enum { SUB_CORES = 4, MOST_MEMBERS = 8, MMA_ROWS = 16, MMA_COLUMNS = 8 };
/* A distance with a smaller share than this joins the next. */
#define LEAST_SHARE 0.002

typedef struct {
    ts_text *text;
    const ts_draft *draft;
    int warps, members, depth;
} writer;

static const char *const kind_names[] = {"work",   "load",  "copy",    "store",
                                         "atomic", "fence", "barrier", "loop"};

static ts_phrase name_of(const writer *self, int node) {
    return ts_phrase_of("%s%d", kind_names[self->draft->nodes[node].kind], node);
}

static void start_line(const writer *self) {
    ts_printf(self->text, "%*s", 2 * self->depth, "");
}

static void put_quoted(ts_text *text, const char *string) {
    for (; *string; string++)
        ts_append(text, strchr("\"\\\n", *string) ? "_" : string, 1);
}

typedef struct {
    const char *name;
    double value;
} entry;

static void put_entries(const writer *self, const char *key, const entry *entries) {
    const char *separator = "";
    ts_printf(self->text, ", %s=\"", key);
    for (const entry *each = entries; each->name; each++)
        if (each->value > 0 || each == entries) {
            ts_printf(self->text, "%s%s = %.6g", separator, each->name, each->value);
            separator = "; ";
        }
    ts_puts(self->text, "\"");
}
#define ENTRIES(...) ((const entry[]){__VA_ARGS__, {NULL, 0}})

static const char *dtype_of(const ts_instruction *product) {
    ts_type type = product->types[2] ? product->types[1] : TS_TYPE_F16;
    return !ts_is_float(type) ? "int8" : ts_types[type].bytes == 1 ? "fp8" : ts_types[type].name;
}

static void put_work(const writer *self, const ts_draft_node *node) {
    const ts_instruction_price *work = &node->work;
    double per_warp = 1.0 / self->warps;
    int depth = node->product ? node->product->shape[2] : 1;
    int64_t products =
        llround(work->tensor_flops * per_warp / (2.0 * MMA_ROWS * MMA_COLUMNS * depth));
    if (node->product && products)
        ts_printf(self->text, "op=mma, via=mma_sync, dtype=%s, tile=\"%d, %d, %" PRId64 "\"",
                  dtype_of(node->product), MMA_ROWS * self->warps, MMA_COLUMNS, depth * products);
    else
        ts_printf(self->text, "op=vector, tile=%d", self->warps * TS_LANES);
    put_entries(self, "slots",
                ENTRIES({"issue", work->issue * per_warp}, {"fma", work->fma * per_warp},
                        {"alu", work->alu * per_warp}, {"sfu", work->sfu * per_warp},
                        {"fp64", work->fp64 * per_warp}, {"shuffle", work->shuffle * per_warp},
                        {"flops", (work->f32_flops + work->f64_flops) * per_warp / TS_LANES},
                        {"useful", work->written_flops * per_warp / TS_LANES}));
    put_entries(self, "chain",
                ENTRIES({"issue", node->own_issue}, {"pipe", work->chain.pipe},
                        {"sfu", work->chain.sfu}, {"shared", work->chain.shared}));
    for (int i = 0; i < node->awaited_count; i++)
        ts_printf(self->text, "%sr%d%s", i ? "; " : ", reads=\"", node->awaited[i],
                  i + 1 == node->awaited_count ? "\"" : "");
}

/* `amounts` are by distance, or with `is_running` their running sums. */
static void put_reuse(const writer *self, const char *key, const double *amounts, double whole,
                      bool is_running) {
    double share = 0, written = 0;
    int last = TS_DISTANCES - 1;
    while (last && amounts[last] <= (is_running ? amounts[last - 1] : 0))
        last--;
    for (int i = 0; i <= last && whole > 0; i++) {
        share = fmin(is_running ? amounts[i] : share + amounts[i] / whole, 1);
        if (share - written < (i == last ? 1e-9 : LEAST_SHARE))
            continue;
        ts_printf(self->text, written ? ", " : ", %s=\"", key);
        ts_printf(self->text, "%.0f, %.*g", ts_class_bytes(i), share > 0.99 ? 7 : 4, share);
        written = share;
    }
    if (written)
        ts_puts(self->text, "\"");
}

static void put_access(const writer *self, int index) {
    const ts_draft_node *node = &self->draft->nodes[index];
    const ts_traffic_of_site *far = node->traffic;
    bool loads = node->kind == TS_DRAFT_LOAD || node->kind == TS_DRAFT_COPY;
    ts_printf(self->text, "op=%s, dtype=int8, tile=%.0f", loads ? "load" : "store",
              self->members *
                  ceil(far->sectors * TS_SECTOR / self->members + 1e-9 * !far->sectors));
    ts_puts(self->text, node->kind == TS_DRAFT_COPY     ? ", via=cp_async"
                        : node->kind == TS_DRAFT_ATOMIC ? ", atomic=true"
                                                        : "");
    if (node->kind == TS_DRAFT_LOAD)
        ts_printf(self->text, ", writes=r%d", index);
    put_entries(
        self, "pattern",
        ENTRIES({"requests", far->requests}, {"lines", far->lines}, {"sectors", far->sectors},
                {"bytes", far->bytes}, {"cold_bytes", far->cold_bytes},
                {"together_bytes", loads ? far->together_bytes : 0},
                {"waits", loads || node->is_answered ? node->waits : 0}, {"updates", far->updates},
                {"target_bytes", far->updates ? far->target_bytes : 0}, {"fills", far->fills}));
    if (node->kind == TS_DRAFT_LOAD) {
        put_reuse(self, "sm_reuse", far->reused_sectors, far->sectors, false);
        put_reuse(self, "wait_reuse", node->wait_shares, 1, true);
    }
    put_reuse(self, "gpu_reuse", far->reused_bytes, far->cold_bytes, false);
}

static void put_node(writer *self, int index) {
    const ts_draft_node *node = &self->draft->nodes[index];
    self->depth -= node->kind == TS_DRAFT_LOOP_END;
    start_line(self);
    if (node->kind == TS_DRAFT_LOOP_END) {
        ts_puts(self->text, "}\n");
        return;
    }
    if (node->kind == TS_DRAFT_LOOP) {
        ts_printf(self->text, "subgraph cluster_%d {\n%*sfor = \"i%d < %" PRId64 "\"\n", index,
                  2 * ++self->depth, "", index, node->trips);
        return;
    }
    ts_printf(self->text, "%s [", name_of(self, index).text);
    if (node->kind == TS_DRAFT_WORK)
        put_work(self, node);
    else if (node->traffic)
        put_access(self, index);
    else
        ts_printf(self->text, "op=%s", kind_names[node->kind]);
    if (node->source.file) {
        const char *slash = strrchr(node->source.file, '/');
        ts_puts(self->text, ", source=\"");
        put_quoted(self->text, slash ? slash + 1 : node->source.file);
        ts_printf(self->text, node->last_line > node->source.line ? ":%d-%d\"" : ":%d\"",
                  node->source.line, node->last_line);
    }
    ts_puts(self->text, "]\n");
}

static bool is_within(const ts_draft *draft, int node, int loop) {
    while (node > loop)
        node = draft->nodes[node].loop;
    return node == loop;
}

/* A wait for cp.async leaves its latest groups in flight. In a loop that commits some groups in
 * each trip, those of a copy are then waited for a number of trips later. */
static void put_copy_edges(const writer *self, int wait, int first, int end) {
    const ts_draft_node *nodes = self->draft->nodes;
    for (int copy = first; copy < end; copy++) {
        if (nodes[copy].kind != TS_DRAFT_COPY)
            continue;
        int loop = nodes[wait].loop, last = wait;
        while (loop >= 0 && !is_within(self->draft, copy, loop))
            loop = nodes[loop].loop;
        while (loop >= 0 && !(nodes[last].kind == TS_DRAFT_LOOP_END && nodes[last].loop == loop))
            last++;
        int per_trip = loop < 0 ? 0 : nodes[last].group - nodes[loop].group,
            missing = nodes[copy].group + 1 + nodes[wait].pending_groups - nodes[wait].group,
            distance = missing > 0 && per_trip ? (missing + per_trip - 1) / per_trip : 0;
        if (distance || (copy < wait && (missing <= 0 || nodes[wait].loop != loop)))
            ts_printf(self->text, "  %s -> %s [distance=%d]\n", name_of(self, copy).text,
                      name_of(self, wait).text, distance);
    }
}

static void put_class(writer *self, int index, int64_t first_cta) {
    const ts_draft *draft = self->draft;
    int first = draft->class_starts[index], end = draft->class_starts[index + 1];
    bool is_alone = draft->profile->class_count == 1;
    if (!is_alone)
        ts_printf(self->text,
                  "  subgraph cluster_class%d {\n    for = \"class%d < (cta >= %" PRId64
                  " && cta < %" PRId64 ")\"\n",
                  index, index, first_cta, first_cta + draft->profile->classes[index].ctas);
    self->depth = 2 - is_alone;
    for (int i = first; i < end; i++)
        put_node(self, i);
    ts_puts(self->text, is_alone ? "" : "  }\n");
    for (int i = first; i < end; i++)
        if (draft->nodes[i].waits_for_copies)
            put_copy_edges(self, i, first, end);
}

/* Each member has a warp on every sub-core, where the CTA's size allows. */
static int members_of(int warps) {
    int members = TS_MAX(TS_MIN(warps / SUB_CORES, MOST_MEMBERS), 1);
    while (warps % members)
        members--;
    return members;
}

void ts_write_draft(ts_text *text, const ts_draft *draft, const char *name, int thread_registers) {
    const ts_profile *profile = draft->profile;
    const ts_grid_run *run = profile->run;
    writer self = {.text = text,
                   .draft = draft,
                   .warps = ts_cta_warps(run),
                   .members = members_of(ts_cta_warps(run))};
    ts_puts(text, "digraph \"");
    put_quoted(text, name);
    ts_printf(text, "\" {\n  doc = \"a CUDA kernel, from a run of %" PRId64 " of its CTAs\"\n",
              profile->ctas_run);
    ts_printf(text, "  grid = \"cta < %" PRId64 "\"\n  warps = \"all[%d] = %d\"\n",
              ts_grid_ctas(run), self.members, self.warps / self.members);
    ts_printf(text,
              "  thread_registers = %d\n  shared_bytes = %u\n  instructions = %.0f\n  "
              "data_dependent = true\n",
              thread_registers, run->kernel->shared_bytes + run->dynamic_shared_bytes,
              ceil(draft->code_instructions));
    int buffers = 0;
    for (int i = 0; i < draft->node_count; i++)
        if (draft->nodes[i].kind == TS_DRAFT_LOAD)
            ts_printf(text, "%sr%d: int8[1]",
                      !buffers++         ? "  registers = \""
                      : buffers % 8 == 1 ? "\n               "
                                         : "; ",
                      i);
    ts_puts(text, buffers ? "\"\n\n" : "\n");
    int64_t first_cta = 0;
    for (int i = 0; i < profile->class_count; first_cta += profile->classes[i++].ctas)
        put_class(&self, i, first_cta);
    ts_puts(text, "}\n");
}
