/* Interval arithmetic on compiled expressions. It lets a whole block of iterations be counted at
 * once, and folds away the clipping of tiles that never reach an edge. */
#include "expr/code.h"

static bool is_any(ts_range range) {
    return range.low == INT64_MIN && range.high == INT64_MAX;
}
static bool is_point(ts_range range) {
    return range.low == range.high;
}

static ts_range join(ts_range a, ts_range b) {
    return (ts_range){TS_MIN(a.low, b.low), TS_MAX(a.high, b.high)};
}

/* For operations that are monotone in each operand. */
static ts_range corners(ts_opcode op, ts_range a, ts_range b) {
    ts_range result = {INT64_MAX, INT64_MIN};
    if (op == TS_OP_ADD)
        return __builtin_add_overflow(a.low, b.low, &result.low) ||
                       __builtin_add_overflow(a.high, b.high, &result.high)
                   ? TS_ANY_RANGE
                   : result;
    for (int corner = 0; corner < (is_point(b) ? 2 : 4); corner += is_point(a) ? 2 : 1) {
        int64_t value;
        if (ts_apply(op, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low, &value))
            return TS_ANY_RANGE;
        result = join(result, (ts_range){value, value});
    }
    return result;
}

static ts_range remainder_range(ts_range a, ts_range b) {
    if (b.low <= 0)
        return TS_ANY_RANGE;
    if (a.low >= 0 && is_point(b) && a.low / b.low == a.high / b.low)
        return (ts_range){a.low % b.low, a.high % b.low};
    return (ts_range){a.low < 0 ? 1 - b.high : 0, TS_MIN(TS_MAX(a.high, 0), b.high - 1)};
}

static ts_range list_range(const ts_code *list, ts_range index) {
    if (index.low < 0 || index.high >= list->count)
        return TS_ANY_RANGE;
    ts_range result = {INT64_MAX, INT64_MIN};
    for (int64_t i = index.low; i <= index.high; i++)
        result = join(result, (ts_range){list->items[i], list->items[i]});
    return result;
}

static ts_range found_range(const ts_code *code, ts_range value) {
    ts_code operand = {.range = {value.low, value.low}}, probe = *code;
    ts_fault fault = {0};
    probe.b = &operand;
    int64_t low = ts_eval_tree(&probe, NULL, &fault);
    operand.range.low = value.high;
    int64_t high = ts_eval_tree(&probe, NULL, &fault);
    for (int64_t i = 1; i < code->a->count; i++)
        if (code->a->items[i] < code->a->items[i - 1])
            return (ts_range){-1, code->a->count - 1};
    return (ts_range){low, high};
}

static ts_range clip_range(ts_range start, ts_range extent, int64_t size) {
    int64_t least = TS_MAX(extent.low, 0), most = TS_MAX(extent.high, 0);
    int64_t at_low = ts_clip(start.low, least, size), at_high = ts_clip(start.high, least, size);
    int64_t widest_start = TS_MAX(start.low, TS_MIN(start.high, 0));
    return (ts_range){TS_MIN(at_low, at_high), ts_clip(widest_start, most, size)};
}

ts_range ts_range_apply(const ts_code *code, ts_range a, ts_range b, ts_range c) {
    ts_opcode op = code->op;
    if (op == TS_OP_SELECT && is_point(a))
        return a.low ? b : c;
    if (is_any(a) || is_any(b) || is_any(c))
        return TS_ANY_RANGE;
    if (op < TS_OP_INDEX && is_point(a) && is_point(b))
        return corners(op, a, b);
    bool natural = a.low >= 0 && b.low >= 0, apart = a.high < b.low || b.high < a.low;
    switch (op) {
    case TS_OP_DIV:
    case TS_OP_CDIV:
    case TS_OP_FLOOR_DIV:
        return b.low > 0 || b.high < 0 ? corners(op, a, b) : TS_ANY_RANGE;
    case TS_OP_MOD:
        return remainder_range(a, b);
    case TS_OP_EQUAL:
        return (ts_range){0, !apart};
    case TS_OP_NOT_EQUAL:
        return (ts_range){apart, 1};
    case TS_OP_AND:
        return natural ? (ts_range){0, TS_MIN(a.high, b.high)} : TS_ANY_RANGE;
    case TS_OP_OR:
    case TS_OP_XOR:
        return natural ? corners(TS_OP_ADD, (ts_range){0, a.high}, (ts_range){0, b.high})
                       : TS_ANY_RANGE;
    case TS_OP_POW:
        return natural && a.low > 0 ? corners(op, a, b) : TS_ANY_RANGE;
    case TS_OP_GCD:
        return natural ? (ts_range){0, TS_MAX(a.high, b.high)} : TS_ANY_RANGE;
    case TS_OP_HASH:
        return (ts_range){0, INT32_MAX};
    case TS_OP_INDEX:
        return list_range(code->a, b);
    case TS_OP_FIND:
        return found_range(code, b);
    case TS_OP_SELECT:
        return a.low > 0 || a.high < 0 ? b : join(b, c);
    case TS_OP_CLIP:
        return clip_range(a, b, c.low);
    case TS_OP_FIRST:
        return (ts_range){TS_MIN(a.low, b.low), b.high};
    case TS_OP_MAX_OVER:
    case TS_OP_MIN_OVER:
        return join(c, (ts_range){0, 0});
    case TS_OP_SUM_OVER: {
        ts_range steps = corners(TS_OP_ADD, corners(TS_OP_SUB, b, a), (ts_range){1, 1});
        return corners(TS_OP_MUL, (ts_range){0, TS_MAX(steps.high, 0)}, c);
    }
    default:
        return corners(op, a, b);
    }
}

ts_range ts_range_over(const ts_code *code, ts_range *box) {
    if (code->op == TS_OP_CONSTANT || code->op >= TS_OP_FIRST)
        return code->range;
    if (code->op == TS_OP_AFFINE) {
        ts_range slot = box[code->slot];
        if (is_any(slot))
            return code->range;
        if (code->scale == 1 && !code->offset)
            return slot;
        ts_range scaled = corners(TS_OP_MUL, slot, (ts_range){code->scale, code->scale});
        return is_any(scaled) ? code->range
                              : corners(TS_OP_ADD, scaled, (ts_range){code->offset, code->offset});
    }
    ts_range c = code->c ? ts_range_over(code->c, box) : (ts_range){0, 0};
    return ts_range_apply(code, ts_range_over(code->a, box), ts_range_over(code->b, box), c);
}
