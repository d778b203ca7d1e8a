#include "analysis/reuse.h"

#include "graph/work.h"
#include "model/blocks.h"
#include <math.h>

typedef struct {
    ts_walker walker;
    ts_reuse_settings settings;
    ts_blocking *blockings;
    ts_reuse *
        accesses; /* while they are collected: `distance` is the block's key, `interval` the turn */
    int count, capacity, turn;
    const ts_node *outside;
} tracer;

static bool add_window(tracer *self, const ts_node *node, const ts_window *window) {
    const ts_tensor *tensor = &self->walker.kernel->tensors[node->access->tensor];
    const ts_blocking *blocking = &self->blockings[node->access->tensor];
    int64_t index[TS_MAX_RANK] = {0};
    ts_first_block(tensor, blocking, window, index);
    do {
        ts_piece piece = ts_piece_at(tensor, blocking, window, index);
        double size = self->settings.line_elements
                          ? 1
                          : ceil(ts_bytes_of(tensor->dtype, (double)piece.block_elements));
        if (self->count == self->capacity)
            return false;
        self->accesses[self->count++] =
            (ts_reuse){piece.key, self->turn, node->access->tensor, (int32_t)fmin(size, INT32_MAX),
                       node->op == TS_STORE};
    } while (ts_next_block(tensor, blocking, window, index));
    return true;
}

static bool visit(ts_walker *walker, int index) {
    tracer *self = (tracer *)walker;
    const ts_kernel *kernel = walker->kernel;
    const ts_node *node = &kernel->nodes[index];
    const ts_access *access = node->access;
    if (!access || access->tensor < 0)
        return true;
    int members = ts_node_members(kernel, node), sharers = ts_node_multicast(kernel, node);
    int64_t length = ts_part_extent(access, members * sharers);
    int64_t first =
        sharers > 1 ? walker->frame[kernel->axes[access->multicast_axis].slot] % sharers * members
                    : 0;
    for (int member = 0; member < members; member++) {
        ts_window window = {0};
        ts_window_of(kernel, access, (first + member) * length, length, walker->frame,
                     &walker->fault, &window);
        if (!window.elements && self->settings.line_elements)
            self->outside = node;
        if (self->outside || (window.elements && !add_window(self, node, &window)))
            return false;
    }
    self->turn += self->settings.in_waves;
    return true;
}

/* A stable counting sort of one wave by turn. */
static tilesim_status interleave(tracer *self, int first, int turns, ts_arena *scratch,
                                 tilesim_error **error) {
    int *starts, count = self->count - first;
    ts_reuse *sorted;
    TS_NEW(scratch, starts, turns + 2);
    TS_NEW(scratch, sorted, count);
    for (int i = 0; i < count; i++)
        starts[self->accesses[first + i].interval + 1]++;
    for (int turn = 0; turn < turns; turn++)
        starts[turn + 1] += starts[turn];
    for (int i = 0; i < count; i++)
        sorted[starts[self->accesses[first + i].interval]++] = self->accesses[first + i];
    for (int i = 0; i < count; i++)
        self->accesses[first + i] = sorted[i];
    return TILESIM_OK;
}

static tilesim_status too_long(const ts_kernel *kernel, tilesim_error **error) {
    return TS_BAD(kernel->graph->loops->where,
                  "the trace is too long to analyse: over the limit of %d accesses; use "
                  "smaller sizes, or --symbolic",
                  TS_MAX_TRACED_ACCESSES);
}

static tilesim_status collect(tracer *self, tilesim_error **error) {
    const ts_kernel *kernel = self->walker.kernel;
    int64_t clusters = kernel->ctas / kernel->cluster_ctas,
            wave = kernel->occupancy.resident_clusters;
    self->walker.take_step = clusters;
    for (int64_t cluster = 0, first = 0, turns = 0; cluster < clusters; cluster++) {
        for (int rank = 0; rank < kernel->cluster_ctas; rank++) {
            self->turn = 0;
            self->walker.take_first = cluster;
            bool whole = ts_walk_cta(&self->walker, cluster, rank);
            TS_TRY(ts_fault_report(&self->walker.fault, error));
            if (self->outside)
                return TS_BAD(self->outside->syntax->where,
                              "a subscript falls outside the array %s; declare it larger",
                              kernel->tensors[self->outside->access->tensor].name);
            if (!whole)
                return too_long(kernel, error);
            turns = TS_MAX(turns, self->turn);
        }
        if (!self->settings.in_waves || ((cluster + 1) % wave && cluster + 1 < clusters))
            continue;
        ts_arena scratch = {0};
        tilesim_status status = interleave(self, (int)first, (int)turns, &scratch, error);
        ts_arena_release(&scratch);
        TS_TRY(status);
        first = self->count;
        turns = 0;
    }
    return TILESIM_OK;
}

/* A Fenwick tree over time holds each block's size at its latest access. */
static tilesim_status measure(ts_arena *arena, ts_reuse *accesses, int count, double blocks,
                              tilesim_error **error) {
    struct latest {
        int64_t key;
        int time;
    } * table;
    int64_t *tree, total = 0;
    uint64_t mask = 1;
    while ((double)mask < 1.5 * fmin(blocks, count))
        mask = 2 * mask + 1;
    TS_NEW(arena, table, mask + 1);
    TS_NEW(arena, tree, count + 1);
    for (int now = 1; now <= count; now++) {
        ts_reuse *access = &accesses[now - 1];
        uint64_t at = ts_mix(0, (uint64_t)access->distance);
        while (table[at & mask].time && table[at & mask].key != access->distance)
            at++;
        int before = table[at & mask].time;
        table[at & mask] = (struct latest){access->distance, now};
        access->interval = before ? now - before : 0;
        access->distance = before ? total : 0;
        for (int i = before - 1; i > 0; i -= i & -i)
            access->distance -= tree[i];
        for (int i = before; i && i <= count; i += i & -i)
            tree[i] -= access->size;
        for (int i = now; i <= count; i += i & -i)
            tree[i] += access->size;
        total += before ? 0 : access->size;
    }
    return TILESIM_OK;
}

tilesim_status ts_trace_reuse(const ts_kernel *kernel, ts_reuse_settings settings,
                              ts_reuse **accesses, int *count, tilesim_error **error) {
    tracer self = {.walker = {.kernel = kernel,
                              .visit = visit,
                              .take_end = INT64_MAX,
                              .steps_left = INT64_C(16) * TS_MAX_TRACED_ACCESSES},
                   .settings = settings};
    ts_node_work *work;
    TS_TRY(ts_count_work(kernel->arena, kernel, &work, error));
    TS_TRY(ts_choose_blocks(kernel->arena, kernel, &self.blockings, error));
    double least = 0, most = 0, blocks = 0;
    for (int i = 0; i < kernel->node_count; i++) {
        const ts_node *node = &kernel->nodes[i];
        if (!node->access || node->access->tensor < 0)
            continue;
        double covered = ts_node_members(kernel, node);
        for (int d = 0; d < node->access->rank; d++)
            covered *= (double)ts_cdiv(node->access->extent[d] - 1,
                                       self.blockings[node->access->tensor].extent[d]) +
                       1;
        least += work[i].executions;
        most += work[i].executions * covered;
    }
    if (least > TS_MAX_TRACED_ACCESSES)
        return too_long(kernel, error);
    for (int t = 0; t < kernel->tensor_count; t++) {
        blocks += (double)self.blockings[t].blocks;
        if (settings.line_elements)
            self.blockings[t].extent[kernel->tensors[t].rank - 1] = settings.line_elements;
    }
    self.capacity = (int)fmin(most, TS_MAX_TRACED_ACCESSES);
    TS_NEW(kernel->arena, self.accesses, self.capacity);
    TS_NEW(kernel->arena, self.walker.frame, ts_kernel_slots(kernel));
    TS_TRY(collect(&self, error));
    *accesses = self.accesses;
    *count = self.count;
    return measure(kernel->arena, self.accesses, self.count, blocks, error);
}
