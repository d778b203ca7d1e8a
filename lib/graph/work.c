/* Counting by halving: a block of iterations over which nothing changes is counted once. */
#include "graph/work.h"

typedef struct {
    const ts_kernel *kernel;
    ts_node_work *work;
    int64_t *frame;
    ts_range *box;
    ts_fault fault;
    int64_t steps;
} counter;

double ts_useful_size(const ts_node *node, int64_t *frame, ts_fault *fault) {
    double size = 1;
    for (int i = 0; i < node->factor_count; i++)
        size *= (double)ts_eval(node->factors[i], frame, fault);
    return size;
}

static bool varies(counter *state, const ts_code *code, uint64_t bit) {
    if (!code || !(code->depends & bit))
        return false;
    ts_range range = ts_range_over(code, state->box);
    return range.low != range.high;
}

static void bound_lets(counter *state, const ts_loop *loop) {
    for (int i = 0; i < loop->lets.count; i++)
        state->box[loop->lets.items[i].slot] = ts_range_over(loop->lets.items[i].code, state->box);
}

/* Whether anything counted within the loop may change with the variable `bit` over the box. */
static bool body_varies(counter *state, const ts_loop *loop, uint64_t bit) {
    bound_lets(state, loop);
    for (int i = 0; i < loop->body.count; i++) {
        int item = loop->body.items[i];
        state->steps++;
        if (item < 0) {
            const ts_loop *inner = &state->kernel->loops[-item];
            int64_t most = ts_range_over(inner->bound, state->box).high;
            if (most <= 0)
                continue;
            state->box[inner->slot] = (ts_range){0, most - 1};
            if (varies(state, inner->bound, bit) || body_varies(state, inner, bit))
                return true;
            continue;
        }
        const ts_node *node = &state->kernel->nodes[item];
        if (varies(state, node->when, bit))
            return true;
        for (int f = 0; f < node->factor_count; f++)
            if (varies(state, node->factors[f], bit))
                return true;
    }
    return false;
}

static bool is_stopped(const counter *state) {
    return state->fault.kind || state->steps > TS_MAX_COUNT_STEPS;
}

static void count_loop(counter *state, const ts_loop *loop, ts_range range, double times);

static int first_node(const ts_kernel *kernel, const ts_loop *loop) {
    while (loop->body.items[0] < 0)
        loop = &kernel->loops[-loop->body.items[0]];
    return loop->body.items[0];
}

/* With `takes`, the `take` loops alone, which the whole grid runs once between its clusters. */
static void count_body(counter *state, const ts_loop *loop, double times, bool takes) {
    for (int i = 0; i < loop->lets.count; i++) {
        int64_t value = state->frame[loop->lets.items[i].slot];
        state->box[loop->lets.items[i].slot] = (ts_range){value, value};
    }
    for (int i = 0; i < loop->body.count; i++) {
        int item = loop->body.items[i];
        state->steps++;
        if (item < 0) {
            const ts_loop *inner = &state->kernel->loops[-item];
            int64_t trips =
                inner->take == takes ? ts_eval(inner->bound, state->frame, &state->fault) : 0;
            if (trips > 0)
                count_loop(state, inner, (ts_range){0, trips - 1}, times);
            else if (inner->take == takes)
                state->work[first_node(state->kernel, inner)].visits += times;
            continue;
        }
        const ts_node *node = &state->kernel->nodes[item];
        state->work[item].visits += takes ? 0 : times;
        if (takes || (node->when && !ts_eval(node->when, state->frame, &state->fault)))
            continue;
        state->work[item].executions += times;
        state->work[item].size += times * ts_useful_size(node, state->frame, &state->fault);
    }
}

enum { SHORT_RUN = 8 }; /* up to here, looking at each iteration is cheaper than bounding them */

static void count_loop(counter *state, const ts_loop *loop, ts_range range, double times) {
    state->box[loop->slot] = range;
    int64_t length = range.high - range.low + 1, middle = range.low + length / 2;
    bool uniform = length == 1 || !body_varies(state, loop, ts_loop_bit(loop->depth));
    if (!uniform && length > SHORT_RUN) {
        if (!is_stopped(state))
            count_loop(state, loop, (ts_range){range.low, middle - 1}, times);
        if (!is_stopped(state))
            count_loop(state, loop, (ts_range){middle, range.high}, times);
        return;
    }
    for (int64_t i = range.low; i <= (uniform ? range.low : range.high); i++) {
        state->box[loop->slot] = (ts_range){i, i};
        ts_loop_enter(loop, i, state->frame, &state->fault);
        count_body(state, loop, uniform ? times * (double)length : times, false);
    }
}

static void count_axis(counter *state, int axis, ts_range range, double times);

static void count_from_axis(counter *state, int axis, double times) {
    const ts_kernel *kernel = state->kernel;
    if (axis >= 0) {
        count_axis(state, axis, (ts_range){0, kernel->axes[axis].size - 1}, times);
        return;
    }
    ts_loop_enter(kernel->loops, 0, state->frame, &state->fault);
    if (ts_eval(kernel->loops->bound, state->frame, &state->fault))
        count_body(state, kernel->loops, times, false);
}

static void count_axis(counter *state, int axis, ts_range range, double times) {
    const ts_kernel *kernel = state->kernel;
    int slot = kernel->axes[axis].slot;
    uint64_t bit = UINT64_C(1) << axis;
    for (int inner = 0; inner < axis; inner++)
        state->box[kernel->axes[inner].slot] = (ts_range){0, kernel->axes[inner].size - 1};
    state->box[slot] = range;
    int64_t length = range.high - range.low + 1, middle = range.low + length / 2;
    bool uniform = length == 1 || (!body_varies(state, kernel->loops, bit) &&
                                   !varies(state, kernel->loops->bound, bit));
    state->steps++;
    if (!uniform && length > SHORT_RUN) {
        if (!is_stopped(state))
            count_axis(state, axis, (ts_range){range.low, middle - 1}, times);
        if (!is_stopped(state))
            count_axis(state, axis, (ts_range){middle, range.high}, times);
        return;
    }
    for (int64_t i = range.low; i <= (uniform ? range.low : range.high); i++) {
        state->frame[slot] = i;
        state->box[slot] = (ts_range){i, i};
        count_from_axis(state, axis - 1, uniform ? times * (double)length : times);
    }
}

tilesim_status ts_count_work(const ts_kernel *kernel, ts_node_work **work, tilesim_error **error) {
    counter state = {.kernel = kernel};
    TS_NEW(kernel->arena, state.work, kernel->node_count);
    TS_NEW(kernel->arena, state.frame, ts_kernel_slots(kernel));
    TS_NEW(kernel->arena, state.box, ts_kernel_slots(kernel));
    *work = state.work;
    count_from_axis(&state, kernel->axis_count - 1, 1);
    for (int rank = 0; rank < kernel->cluster_ctas; rank++) {
        ts_kernel_place(kernel, 0, rank, state.frame);
        for (int axis = 0; axis < kernel->axis_count; axis++) {
            int slot = kernel->axes[axis].slot;
            state.box[slot] = (ts_range){state.frame[slot], state.frame[slot]};
        }
        ts_loop_enter(kernel->loops, 0, state.frame, &state.fault);
        count_body(&state, kernel->loops, 1, true);
    }
    TS_TRY(ts_fault_report(&state.fault, error));
    if (state.steps > TS_MAX_COUNT_STEPS)
        return TS_BAD(kernel->graph->loops[0].where,
                      "the work is too irregular to count within the limit of "
                      "%d steps; use smaller sizes",
                      TS_MAX_COUNT_STEPS);
    return TILESIM_OK;
}

double ts_most_executions(const ts_kernel *kernel) {
    double total = (double)kernel->ctas;
    for (int i = 0; i < kernel->node_count; i++) {
        double times = 1;
        bool taken = false;
        for (const ts_loop *loop = &kernel->loops[kernel->nodes[i].loop]; loop->depth;
             loop = &kernel->loops[loop->parent]) {
            times *= (double)TS_MAX(loop->bound->range.high, 1);
            taken |= loop->take;
        }
        total += times * (double)(taken ? kernel->cluster_ctas : kernel->ctas);
    }
    return total;
}
