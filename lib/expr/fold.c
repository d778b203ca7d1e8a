/* Making code, and simplifying it as it is made. */
#include "expr/compile.h"

#include "base/dtype.h"
#include <math.h>

static tilesim_status keep(ts_arena *arena, ts_code value, const ts_code **code,
                           tilesim_error **error) {
    ts_code *kept;
    TS_NEW(arena, kept, 1);
    *kept = value;
    *code = kept;
    return TILESIM_OK;
}

tilesim_status ts_code_integer(ts_arena *arena, int64_t value, const ts_code **code,
                               tilesim_error **error) {
    static const ts_code small[] = {{.range = {0, 0}}, {.range = {1, 1}}};
    if (value != 0 && value != 1)
        return keep(arena, (ts_code){.range = {value, value}}, code, error);
    *code = &small[value];
    return TILESIM_OK;
}

tilesim_status ts_code_real(ts_arena *arena, double value, const ts_code **code,
                            tilesim_error **error) {
    return keep(arena, (ts_code){.type = TS_REAL, .real = value}, code, error);
}

tilesim_status ts_code_name(ts_arena *arena, const char *name, const ts_code **code,
                            tilesim_error **error) {
    int dtype = ts_dtype_find(name);
    return keep(arena, (ts_code){.type = TS_NAME, .name = dtype < 0 ? name : ts_dtype_names[dtype]},
                code, error);
}

tilesim_status ts_code_list(ts_arena *arena, const int64_t *items, int64_t count,
                            const ts_code **code, tilesim_error **error) {
    return keep(arena, (ts_code){.type = TS_LIST, .items = items, .count = count}, code, error);
}

tilesim_status ts_code_variable(ts_compiler *compiler, ts_range range, uint64_t depends,
                                const ts_code **code, tilesim_error **error) {
    ts_code variable = {.op = TS_OP_AFFINE,
                        .range = range,
                        .depends = depends,
                        .slot = compiler->slots++,
                        .scale = 1};
    return keep(compiler->arena, variable, code, error);
}

tilesim_status ts_code_to_integer(ts_arena *arena, ts_where where, const ts_code **code,
                                  tilesim_error **error) {
    const ts_code *value = *code;
    if (value->type == TS_NAME)
        return TS_BAD(where,
                      "a number is needed here, but the value is the name '%s'; give a number",
                      value->name);
    if (value->type == TS_LIST)
        return TS_BAD(where, "a number is needed here, but the value is a list; index it with [i]");
    if (value->type == TS_INTEGER)
        return TILESIM_OK;
    if (!(fabs(value->real) < 9e18))
        return TS_BAD(where, "overflow: %g does not fit in 64 bits; use a smaller number",
                      value->real);
    if (value->real != floor(value->real))
        return TS_BAD(where,
                      "a whole number is needed here, not %g; round it with floor() or cdiv()",
                      value->real);
    return ts_code_integer(arena, (int64_t)value->real, code, error);
}

/* Rewrites `affine op constant` as one affine term, where the range proves that safe. */
static void merge_affine(ts_code *made) {
    bool commutes = made->op == TS_OP_ADD || made->op == TS_OP_MUL;
    if ((!commutes && made->op != TS_OP_SUB) || made->range.low < -(INT64_C(1) << 61) ||
        made->range.high > INT64_C(1) << 61)
        return;
    const ts_code *term = made->a, *constant = made->b;
    if (commutes && ts_is_constant(term))
        term = made->b, constant = made->a;
    if (term->op != TS_OP_AFFINE || !ts_is_constant(constant))
        return;
    int64_t scale = term->scale, offset;
    if (ts_apply(made->op, term->offset, constant->range.low, &offset) ||
        (made->op == TS_OP_MUL && ts_apply(TS_OP_MUL, scale, constant->range.low, &scale)) ||
        offset < -(INT64_C(1) << 61) || offset > INT64_C(1) << 61)
        return;
    *made = (ts_code){.op = TS_OP_AFFINE,
                      .range = made->range,
                      .depends = made->depends,
                      .slot = term->slot,
                      .scale = scale,
                      .offset = offset};
}

tilesim_status ts_code_operation(ts_compiler *compiler, ts_code shape, const ts_code **code,
                                 tilesim_error **error) {
    static const ts_code absent = {0};
    const ts_code *c = shape.c ? shape.c : &absent;
    uint64_t body_depends = c->depends;
    if (shape.op >= TS_OP_FIRST)
        body_depends &= ~(UINT64_C(1) << (TS_FIRST_FOLD_BIT + compiler->folds));
    shape.depends = shape.a->depends | shape.b->depends | body_depends;
    shape.depth = 1 + TS_MAX(TS_MAX(shape.a->depth, shape.b->depth), c->depth);
    if (shape.depth > 2 * TS_MAX_EXPR_DEPTH)
        return TS_BAD(shape.where,
                      "the expression is nested over the limit of %d; split it with let",
                      TS_MAX_EXPR_DEPTH);
    shape.operations = 1 + shape.a->operations + shape.b->operations + c->operations;
    if (shape.operations > TS_MAX_EXPR_OPERATIONS)
        return TS_BAD(shape.where,
                      "the expression takes over the limit of %d operations; split it with let",
                      TS_MAX_EXPR_OPERATIONS);
    if (!shape.depends) {
        int64_t *frame = NULL;
        if (shape.depth > 1 || shape.op >= TS_OP_FIRST)
            TS_NEW(compiler->arena, frame, compiler->slots);
        ts_fault fault = {0};
        int64_t value = ts_eval_tree(&shape, frame, &fault);
        if (!fault.kind)
            return ts_code_integer(compiler->arena, value, code, error);
        if (!compiler->guards)
            return ts_fault_report(&fault, error);
    }
    shape.range = ts_range_apply(&shape, shape.a->range, shape.b->range, c->range);
    if (shape.range.low == shape.range.high)
        return ts_code_integer(compiler->arena, shape.range.low, code, error);
    merge_affine(&shape);
    return keep(compiler->arena, shape, code, error);
}
