#include "expr/compile.h"

#include "base/dtype.h"
#include "base/names.h"
#include <math.h>

typedef struct {
    ts_compiler *compiler;
    const ts_expr *expr;
    const ts_code **code;
    tilesim_error **error;
} call;

typedef struct builtin {
    const char *name;
    int least, most; /* arguments */
    tilesim_status (*compile)(const call *, const struct builtin *);
    ts_opcode op;
    int64_t operand; /* the second operand of a function of one */
} builtin;

static bool is_constant_number(const ts_code *code) {
    return (code->type == TS_INTEGER || code->type == TS_REAL) && ts_is_constant(code);
}

static bool takes_reals(ts_opcode op) {
    return op == TS_OP_ADD || op == TS_OP_SUB || op == TS_OP_MUL || op == TS_OP_DIV ||
           op == TS_OP_CDIV || op == TS_OP_FLOOR_DIV || op == TS_OP_MIN || op == TS_OP_MAX ||
           op == TS_OP_POW || op == TS_OP_LESS || op == TS_OP_LESS_EQUAL || op == TS_OP_EQUAL ||
           op == TS_OP_NOT_EQUAL;
}

static double real_of(const ts_code *code) {
    return code->type == TS_REAL ? code->real : (double)code->range.low;
}

static tilesim_status combine_reals(const call *at, ts_opcode op, double a, double b,
                                    const ts_code **code) {
    tilesim_error **error = at->error;
    ts_arena *arena = at->compiler->arena;
    double value;
    if ((op == TS_OP_DIV || op == TS_OP_CDIV) && b == 0)
        return TS_BAD(at->expr->where, "division by zero; give the divisor another value");
    switch (op) {
    case TS_OP_LESS:
        return ts_code_integer(arena, a < b, code, error);
    case TS_OP_LESS_EQUAL:
        return ts_code_integer(arena, a <= b, code, error);
    case TS_OP_EQUAL:
        return ts_code_integer(arena, a == b, code, error);
    case TS_OP_NOT_EQUAL:
        return ts_code_integer(arena, a != b, code, error);
    case TS_OP_ADD:
        value = a + b;
        break;
    case TS_OP_SUB:
        value = a - b;
        break;
    case TS_OP_MUL:
        value = a * b;
        break;
    case TS_OP_DIV:
        value = a / b;
        break;
    case TS_OP_CDIV:
        value = ceil(a / b);
        break;
    case TS_OP_FLOOR_DIV:
        value = floor(a / b);
        break;
    case TS_OP_MIN:
        value = fmin(a, b);
        break;
    case TS_OP_MAX:
        value = fmax(a, b);
        break;
    default:
        value = pow(a, b);
    }
    if (!isfinite(value))
        return TS_BAD(at->expr->where, "overflow: the value is not finite; use smaller numbers");
    TS_TRY(ts_code_real(arena, value, code, error));
    bool rounds = op == TS_OP_CDIV || op == TS_OP_FLOOR_DIV;
    return rounds ? ts_code_to_integer(arena, at->expr->where, code, error) : TILESIM_OK;
}

static tilesim_status combine(const call *at, ts_opcode op, const ts_code *a, const ts_code *b,
                              const ts_code **code) {
    ts_compiler *compiler = at->compiler;
    ts_where where = at->expr->where;
    if ((op == TS_OP_EQUAL || op == TS_OP_NOT_EQUAL) && a->type == TS_NAME && b->type == TS_NAME)
        return ts_code_integer(compiler->arena, ts_equal(a->name, b->name) == (op == TS_OP_EQUAL),
                               code, at->error);
    bool numbers = is_constant_number(a) && is_constant_number(b);
    bool fractional =
        a->type == TS_REAL || b->type == TS_REAL || (op == TS_OP_DIV && compiler->real_division);
    if (numbers && fractional && takes_reals(op))
        return combine_reals(at, op, real_of(a), real_of(b), code);
    TS_TRY(ts_code_to_integer(compiler->arena, where, &a, at->error));
    TS_TRY(ts_code_to_integer(compiler->arena, where, &b, at->error));
    return ts_code_operation(compiler, (ts_code){.op = op, .a = a, .b = b, .where = where}, code,
                             at->error);
}

static tilesim_status combine_with(const call *at, ts_opcode op, const ts_code *a, int64_t b,
                                   const ts_code **code) {
    const ts_code *constant;
    TS_TRY(ts_code_integer(at->compiler->arena, b, &constant, at->error));
    return combine(at, op, a, constant, code);
}

static tilesim_status argument(const call *at, int index, const ts_code **code) {
    return ts_compile(at->compiler, at->expr->arguments[index], code, at->error);
}

static tilesim_status list_argument(const call *at, const ts_code **list) {
    tilesim_error **error = at->error;
    TS_TRY(argument(at, 0, list));
    if ((*list)->type != TS_LIST)
        return TS_BAD(at->expr->where, "a list is needed here; write one as [1, 2, 3]");
    return TILESIM_OK;
}

static tilesim_status compile_chain(const call *at, const builtin *self) {
    TS_TRY(argument(at, 0, at->code));
    if (at->expr->count == 1)
        return combine_with(at, self->op == TS_OP_SUB ? TS_OP_MUL : self->op, *at->code,
                            self->operand, at->code);
    for (int i = 1; i < at->expr->count; i++) {
        const ts_code *next;
        TS_TRY(argument(at, i, &next));
        TS_TRY(combine(at, self->op, *at->code, next, at->code));
    }
    return TILESIM_OK;
}

static tilesim_status compile_swapped(const call *at, const builtin *self) {
    const ts_code *a, *b;
    TS_TRY(argument(at, 0, &a));
    TS_TRY(argument(at, 1, &b));
    return combine(at, self->op, b, a, at->code);
}

/* Beside a name, an unknown word is a name too: `routing == skewed`. */
static tilesim_status compile_equality(const call *at, const builtin *self) {
    const ts_code *a, *b;
    TS_TRY(argument(at, 0, &a));
    TS_TRY((a->type == TS_NAME ? ts_compile_value
                               : ts_compile)(at->compiler, at->expr->arguments[1], &b, at->error));
    return combine(at, self->op, a, b, at->code);
}

static tilesim_status select_between(const call *at, const ts_code *condition, const ts_code *yes,
                                     const ts_code *no) {
    ts_where where = at->expr->where;
    TS_TRY(ts_code_to_integer(at->compiler->arena, where, &yes, at->error));
    TS_TRY(ts_code_to_integer(at->compiler->arena, where, &no, at->error));
    ts_code shape = {.op = TS_OP_SELECT, .a = condition, .b = yes, .c = no, .where = where};
    return ts_code_operation(at->compiler, shape, at->code, at->error);
}

static tilesim_status truth_of(const call *at, int index, const ts_code **code) {
    TS_TRY(argument(at, index, code));
    if ((*code)->type == TS_INTEGER && (*code)->range.low >= 0 && (*code)->range.high <= 1)
        return TILESIM_OK;
    return combine_with(at, TS_OP_NOT_EQUAL, *code, 0, code);
}

static tilesim_status compile_choice(const call *at, const builtin *self) {
    (void)self;
    const ts_code *condition, *yes, *no;
    TS_TRY(truth_of(at, 0, &condition));
    if (ts_is_constant(condition))
        return argument(at, condition->range.low ? 1 : 2, at->code);
    at->compiler->guards++;
    TS_TRY(argument(at, 1, &yes));
    TS_TRY(argument(at, 2, &no));
    at->compiler->guards--;
    return select_between(at, condition, yes, no);
}

/* `operand` is the value of the left side that decides the result. */
static tilesim_status compile_logic(const call *at, const builtin *self) {
    const ts_code *left, *right, *decided;
    TS_TRY(truth_of(at, 0, &left));
    *at->code = left;
    if (ts_is_constant(left))
        return left->range.low == self->operand ? TILESIM_OK : truth_of(at, 1, at->code);
    at->compiler->guards++;
    TS_TRY(truth_of(at, 1, &right));
    at->compiler->guards--;
    TS_TRY(ts_code_integer(at->compiler->arena, self->operand, &decided, at->error));
    return select_between(at, left, self->operand ? decided : right,
                          self->operand ? right : decided);
}

static tilesim_status compile_abs(const call *at, const builtin *self) {
    const ts_code *value, *negated;
    TS_TRY(argument(at, 0, &value));
    TS_TRY(combine_with(at, TS_OP_MUL, value, -1, &negated));
    return combine(at, self->op, value, negated, at->code);
}

static tilesim_status compile_clamp(const call *at, const builtin *self) {
    (void)self;
    const ts_code *value, *low, *high;
    TS_TRY(argument(at, 0, &value));
    TS_TRY(argument(at, 1, &low));
    TS_TRY(argument(at, 2, &high));
    TS_TRY(combine(at, TS_OP_MIN, value, high, &value));
    return combine(at, TS_OP_MAX, value, low, at->code);
}

static tilesim_status compile_bits(const call *at, const builtin *self) {
    (void)self;
    tilesim_error **error = at->error;
    const ts_code *name;
    TS_TRY(argument(at, 0, &name));
    int dtype = name->type == TS_NAME ? ts_dtype_find(name->name) : -1;
    if (dtype < 0)
        return TS_BAD(
            at->expr->where, "bits() needs a dtype; %s",
            ts_remedy_from_words(ts_dtype_names, name->type == TS_NAME ? name->name : "").text);
    return ts_code_integer(at->compiler->arena, ts_dtype_bits((ts_dtype)dtype), at->code, error);
}

static tilesim_status compile_length(const call *at, const builtin *self) {
    (void)self;
    const ts_code *list;
    TS_TRY(list_argument(at, &list));
    return ts_code_integer(at->compiler->arena, list->count, at->code, at->error);
}

static tilesim_status compile_prefix(const call *at, const builtin *self) {
    tilesim_error **error = at->error;
    const ts_code *list;
    TS_TRY(list_argument(at, &list));
    int64_t *sums;
    TS_NEW(at->compiler->arena, sums, list->count + 1);
    for (int64_t i = 0; i < list->count; i++)
        if (ts_apply(self->op, sums[i], list->items[i], &sums[i + 1]))
            return TS_BAD(at->expr->where,
                          "overflow: the list's sum is too large; use smaller items");
    return ts_code_list(at->compiler->arena, sums, list->count + 1, at->code, error);
}

static tilesim_status compile_lookup(const call *at, const builtin *self) {
    ts_code shape = {.op = self->op, .where = at->expr->where};
    TS_TRY(list_argument(at, &shape.a));
    TS_TRY(ts_compile_integer(at->compiler, at->expr->arguments[1], &shape.b, at->error));
    return ts_code_operation(at->compiler, shape, at->code, at->error);
}

static tilesim_status compile_fold_parts(const call *at, ts_code *shape) {
    tilesim_error **error = at->error;
    ts_compiler *compiler = at->compiler;
    const ts_expr *const *arguments = at->expr->arguments;
    if (arguments[0]->kind != TS_EXPR_NAME || compiler->folds == TS_MAX_FOLD_DEPTH)
        return TS_BAD(shape->where,
                      "%s() needs a new variable first, and nests at most %d deep; "
                      "write %s(i, low, high, value)",
                      at->expr->name, TS_MAX_FOLD_DEPTH, at->expr->name);
    TS_TRY(ts_compile_integer(compiler, arguments[1], &shape->a, error));
    TS_TRY(ts_compile_integer(compiler, arguments[2], &shape->b, error));
    ts_range range = {shape->a->range.low, TS_MAX(shape->a->range.low, shape->b->range.high)};
    int level = compiler->folds++;
    shape->slot = compiler->slots;
    compiler->fold_variables[level].name = arguments[0]->name;
    TS_TRY(ts_code_variable(compiler, range, UINT64_C(1) << (TS_FIRST_FOLD_BIT + level),
                            &compiler->fold_variables[level].code, error));
    compiler->guards++;
    TS_TRY(ts_compile_integer(compiler, arguments[3], &shape->c, error));
    compiler->guards--;
    compiler->folds--;
    return TILESIM_OK;
}

static tilesim_status compile_fold(const call *at, const builtin *self) {
    ts_code shape = {.op = self->op, .where = at->expr->where};
    TS_TRY(compile_fold_parts(at, &shape));
    return ts_code_operation(at->compiler, shape, at->code, at->error);
}

static tilesim_status compile_list_of(const call *at, const builtin *self) {
    (void)self;
    tilesim_error **error = at->error;
    ts_compiler *compiler = at->compiler;
    ts_code shape = {.where = at->expr->where};
    TS_TRY(compile_fold_parts(at, &shape));
    int64_t span, *items, *frame;
    uint64_t own_bit = UINT64_C(1) << (TS_FIRST_FOLD_BIT + compiler->folds);
    if (!ts_is_constant(shape.a) || !ts_is_constant(shape.b) || (shape.c->depends & ~own_bit) ||
        ts_apply(TS_OP_SUB, shape.b->range.low, shape.a->range.low, &span) ||
        span >= TS_MAX_LIST_ITEMS)
        return TS_BAD(shape.where,
                      "a list has at most %d items and cannot depend on grid or loop "
                      "variables; build it from parameters",
                      TS_MAX_LIST_ITEMS);
    int64_t count = TS_MAX(span + 1, 0);
    TS_NEW(compiler->arena, items, count);
    TS_NEW(compiler->arena, frame, compiler->slots);
    ts_fault fault = {.fold_depth = 1};
    for (int64_t i = 0; i < count; i++) {
        frame[shape.slot] = shape.a->range.low + i;
        items[i] = ts_eval(shape.c, frame, &fault);
    }
    TS_TRY(ts_fault_report(&fault, error));
    return ts_code_list(compiler->arena, items, count, at->code, error);
}

enum { MANY = 64 };

static const builtin builtins[] = {
    {"*", 2, 2, compile_chain, TS_OP_MUL, 0},
    {"+", 1, 2, compile_chain, TS_OP_ADD, 0},
    {"-", 1, 2, compile_chain, TS_OP_SUB, -1},
    {"/", 2, 2, compile_chain, TS_OP_DIV, 0},
    {"%", 2, 2, compile_chain, TS_OP_MOD, 0},
    {"cdiv", 2, 2, compile_chain, TS_OP_CDIV, 0},
    {"min", 2, MANY, compile_chain, TS_OP_MIN, 0},
    {"max", 2, MANY, compile_chain, TS_OP_MAX, 0},
    {"?", 3, 3, compile_choice, TS_OP_SELECT, 0},
    {"&&", 2, 2, compile_logic, TS_OP_SELECT, 0},
    {"||", 2, 2, compile_logic, TS_OP_SELECT, 1},
    {"==", 2, 2, compile_equality, TS_OP_EQUAL, 0},
    {"!=", 2, 2, compile_equality, TS_OP_NOT_EQUAL, 0},
    {"<", 2, 2, compile_chain, TS_OP_LESS, 0},
    {"<=", 2, 2, compile_chain, TS_OP_LESS_EQUAL, 0},
    {">", 2, 2, compile_swapped, TS_OP_LESS, 0},
    {">=", 2, 2, compile_swapped, TS_OP_LESS_EQUAL, 0},
    {"!", 1, 1, compile_chain, TS_OP_EQUAL, 0},
    {"~", 1, 1, compile_chain, TS_OP_XOR, -1},
    {"&", 2, 2, compile_chain, TS_OP_AND, 0},
    {"|", 2, 2, compile_chain, TS_OP_OR, 0},
    {"^", 2, 2, compile_chain, TS_OP_XOR, 0},
    {"<<", 2, 2, compile_chain, TS_OP_SHIFT_LEFT, 0},
    {">>", 2, 2, compile_chain, TS_OP_SHIFT_RIGHT, 0},
    {"fdiv", 2, 2, compile_chain, TS_OP_FLOOR_DIV, 0},
    {"floor", 1, 1, compile_chain, TS_OP_FLOOR_DIV, 1},
    {"pow", 2, 2, compile_chain, TS_OP_POW, 0},
    {"isqrt", 1, 1, compile_chain, TS_OP_ROOT, 2},
    {"icbrt", 1, 1, compile_chain, TS_OP_ROOT, 3},
    {"log2", 1, 1, compile_chain, TS_OP_LOG, 2},
    {"gcd", 2, MANY, compile_chain, TS_OP_GCD, 0},
    {"hash", 1, MANY, compile_chain, TS_OP_HASH, 0},
    {"abs", 1, 1, compile_abs, TS_OP_MAX, 0},
    {"clamp", 3, 3, compile_clamp, TS_OP_MAX, 0},
    {"bits", 1, 1, compile_bits, TS_OP_CONSTANT, 0},
    {"len", 1, 1, compile_length, TS_OP_CONSTANT, 0},
    {"prefix", 1, 1, compile_prefix, TS_OP_ADD, 0},
    {"find", 2, 2, compile_lookup, TS_OP_FIND, 0},
    {"first", 4, 4, compile_fold, TS_OP_FIRST, 0},
    {"max_over", 4, 4, compile_fold, TS_OP_MAX_OVER, 0},
    {"min_over", 4, 4, compile_fold, TS_OP_MIN_OVER, 0},
    {"sum_over", 4, 4, compile_fold, TS_OP_SUM_OVER, 0},
    {"list_of", 4, 4, compile_list_of, TS_OP_CONSTANT, 0},
};

static const builtin *find_builtin(const char *name) {
    for (const builtin *known = builtins; known < builtins + TS_COUNT(builtins); known++)
        if (ts_equal(known->name, name))
            return known;
    return NULL;
}

bool ts_is_builtin(const char *name) {
    return find_builtin(name);
}

ts_phrase ts_function_remedy(const ts_functions *functions, const char *name) {
    ts_suggestion suggestion = {.wanted = name};
    for (int i = 0; functions && i < functions->count; i++)
        ts_suggest(&suggestion, functions->items[i].name);
    for (int i = 0; i < TS_COUNT(builtins); i++)
        if (ts_is_letter(builtins[i].name[0]))
            ts_suggest(&suggestion, builtins[i].name);
    return ts_suggestion_remedy(&suggestion);
}

/* The body sees its arguments and the GPU, and means the same wherever it is called. */
static tilesim_status compile_function(const call *at, const ts_function *function) {
    tilesim_error **error = at->error;
    ts_compiler *compiler = at->compiler;
    const ts_code **arguments;
    TS_NEW(compiler->arena, arguments, function->parameter_count);
    for (int i = 0; i < function->parameter_count; i++)
        TS_TRY(argument(at, i, &arguments[i]));
    const ts_compiler caller = *compiler;
    compiler->function = function;
    compiler->arguments = arguments;
    compiler->first_visible_fold = compiler->folds;
    compiler->real_division = false;
    tilesim_status status = ts_compile(compiler, function->body, at->code, error);
    compiler->function = caller.function;
    compiler->arguments = caller.arguments;
    compiler->first_visible_fold = caller.first_visible_fold;
    compiler->real_division = caller.real_division;
    if (status != TILESIM_OK)
        ts_error_add_context(error, at->expr->where, "in this call of %s()", function->name);
    return status;
}

static tilesim_status compile_call(const call *at) {
    tilesim_error **error = at->error;
    const ts_expr *expr = at->expr;
    const ts_functions *functions = at->compiler->functions;
    const builtin *known = find_builtin(expr->name);
    const ts_function *defined = known ? NULL : ts_function_find(functions, expr->name);
    if (!known && !defined)
        return TS_BAD(expr->where, "unknown function '%s'; %s", expr->name,
                      ts_function_remedy(functions, expr->name).text);
    int least = known ? known->least : defined->parameter_count;
    if (expr->count < least || expr->count > (known ? known->most : least))
        return TS_BAD(expr->where, "%s() has %d arguments; give it %d", expr->name, expr->count,
                      least);
    return known ? known->compile(at, known) : compile_function(at, defined);
}

static tilesim_status compile_index(const call *at) {
    static const builtin indexing = {"[]", 2, 2, compile_lookup, TS_OP_INDEX, 0};
    tilesim_error **error = at->error;
    const ts_expr *expr = at->expr, *base = expr->arguments[0];
    if (expr->count != 2)
        return TS_BAD(expr->where, "a list takes one index; write list[i]");
    if (base->kind != TS_EXPR_NAME || !ts_starts_with(base->name, "arch."))
        return compile_lookup(at, &indexing);
    const ts_code *leaf;
    TS_TRY(argument(at, 1, &leaf));
    if (leaf->type != TS_NAME)
        return TS_BAD(expr->where, "%s is indexed by a name; give a dtype", base->name);
    return at->compiler->resolve(at->compiler, ts_phrase_of("%s.%s", base->name, leaf->name).text,
                                 expr->where, true, at->code, error);
}

static tilesim_status compile_list(const call *at) {
    tilesim_error **error = at->error;
    int64_t *items;
    TS_NEW(at->compiler->arena, items, at->expr->count);
    for (int i = 0; i < at->expr->count; i++) {
        const ts_code *item;
        TS_TRY(ts_compile_integer(at->compiler, at->expr->arguments[i], &item, error));
        if (!ts_is_constant(item))
            return TS_BAD(at->expr->where, "a list cannot hold grid or loop variables; use `?:`");
        items[i] = item->range.low;
    }
    return ts_code_list(at->compiler->arena, items, at->expr->count, at->code, error);
}

static tilesim_status compile_parameter(const ts_compiler *compiler, const ts_expr *expr,
                                        bool needed, const ts_code **code, tilesim_error **error) {
    const ts_function *function = compiler->function;
    for (int i = 0; i < function->parameter_count; i++)
        if (ts_equal(function->parameters[i], expr->name)) {
            *code = compiler->arguments[i];
            return TILESIM_OK;
        }
    if (needed && ts_dtype_find(expr->name) < 0)
        return TS_BAD(
            expr->where,
            "unknown name '%s': %s() sees only its arguments and arch.KEY; pass it in, or "
            "quote a name that stands for itself",
            expr->name, function->name);
    return ts_code_name(compiler->arena, expr->name, code, error);
}

static tilesim_status compile_name(ts_compiler *compiler, const ts_expr *expr, bool needed,
                                   const ts_code **code, tilesim_error **error) {
    for (int i = compiler->folds - 1; i >= compiler->first_visible_fold; i--)
        if (ts_equal(compiler->fold_variables[i].name, expr->name)) {
            *code = compiler->fold_variables[i].code;
            return TILESIM_OK;
        }
    bool yes = ts_equal_nocase(expr->name, "true");
    if (yes || ts_equal_nocase(expr->name, "false"))
        return ts_code_integer(compiler->arena, yes, code, error);
    if (compiler->function && !ts_starts_with(expr->name, "arch."))
        return compile_parameter(compiler, expr, needed, code, error);
    *code = NULL;
    if (compiler->resolve)
        TS_TRY(compiler->resolve(compiler, expr->name, expr->where, false, code, error));
    /* Asked again for its message. A dtype is a name that needs no definition. */
    if (compiler->resolve && !*code && needed && ts_dtype_find(expr->name) < 0)
        TS_TRY(compiler->resolve(compiler, expr->name, expr->where, true, code, error));
    return *code ? TILESIM_OK : ts_code_name(compiler->arena, expr->name, code, error);
}

static tilesim_status compile_kind(const call *at) {
    const ts_expr *expr = at->expr;
    ts_arena *arena = at->compiler->arena;
    switch (expr->kind) {
    case TS_EXPR_INTEGER:
        return ts_code_integer(arena, expr->integer, at->code, at->error);
    case TS_EXPR_REAL:
        return ts_code_real(arena, expr->real, at->code, at->error);
    case TS_EXPR_QUOTED:
        return ts_code_name(arena, expr->name, at->code, at->error);
    case TS_EXPR_NAME:
        return compile_name(at->compiler, expr, true, at->code, at->error);
    case TS_EXPR_CALL:
        return compile_call(at);
    case TS_EXPR_LIST:
        return compile_list(at);
    default:
        return compile_index(at);
    }
}

tilesim_status ts_compile(ts_compiler *compiler, const ts_expr *expr, const ts_code **code,
                          tilesim_error **error) {
    if (compiler->depth >= 2 * TS_MAX_EXPR_DEPTH)
        return TS_BAD(expr->where,
                      "values are defined through each other over the limit of %d deep; "
                      "declare each before its use",
                      2 * TS_MAX_EXPR_DEPTH);
    compiler->depth++;
    tilesim_status status = compile_kind(&(call){compiler, expr, code, error});
    compiler->depth--;
    return status;
}

tilesim_status ts_compile_value(ts_compiler *compiler, const ts_expr *expr, const ts_code **code,
                                tilesim_error **error) {
    if (expr->kind == TS_EXPR_NAME)
        return compile_name(compiler, expr, false, code, error);
    return ts_compile(compiler, expr, code, error);
}

tilesim_status ts_compile_integer(ts_compiler *compiler, const ts_expr *expr, const ts_code **code,
                                  tilesim_error **error) {
    TS_TRY(ts_compile(compiler, expr, code, error));
    return ts_code_to_integer(compiler->arena, expr->where, code, error);
}

tilesim_status ts_compile_real(ts_compiler *compiler, const ts_expr *expr, double *value,
                               tilesim_error **error) {
    const ts_code *code;
    compiler->real_division = true;
    TS_TRY(ts_compile(compiler, expr, &code, error));
    compiler->real_division = false;
    if (!is_constant_number(code))
        return TS_BAD(expr->where, "a number that is the same for every execution is needed here; "
                                   "use parameters only, and `when` to vary the work");
    *value = real_of(code);
    return TILESIM_OK;
}
