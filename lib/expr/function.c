#include "expr/function.h"

#include "expr/compile.h"

enum { MOST_PARAMETERS = 32 };

const ts_function *ts_function_find(const ts_functions *functions, const char *name) {
    int index = functions ? ts_names_find(&functions->names, name) : -1;
    return index < 0 ? NULL : &functions->items[index];
}

/* A function may call only those before it, so every call ends. */
static tilesim_status count_terms(const ts_functions *earlier, ts_function *function,
                                  const ts_expr *expr, tilesim_error **error) {
    function->terms++;
    if (expr->kind == TS_EXPR_CALL && !ts_is_builtin(expr->name)) {
        const ts_function *called = ts_function_find(earlier, expr->name);
        if (ts_equal(expr->name, function->name))
            return TS_BAD(
                expr->where,
                "%s() calls itself, and functions cannot recur; use first() or sum_over()",
                function->name);
        if (!called)
            return TS_BAD(expr->where,
                          "unknown function '%s': %s() may call only those defined before it; %s",
                          expr->name, function->name, ts_function_remedy(earlier, expr->name).text);
        function->terms += called->terms;
    }
    if (function->terms > TS_MAX_FUNCTION_TERMS)
        return TS_BAD(function->where,
                      "%s() is over the limit of %d terms once its calls are written out; pass "
                      "repeated parts as arguments",
                      function->name, TS_MAX_FUNCTION_TERMS);
    for (int i = 0; i < expr->count; i++)
        TS_TRY(count_terms(earlier, function, expr->arguments[i], error));
    return TILESIM_OK;
}

static tilesim_status scan_parameters(ts_scanner *in, ts_function *function,
                                      tilesim_error **error) {
    TS_TRY(ts_scan_expect(in, "(", error));
    if (ts_scan_accept(in, ")"))
        return TILESIM_OK;
    do {
        const char *name;
        TS_TRY(ts_scan_name(in, &name, error));
        for (int i = 0; i < function->parameter_count; i++)
            if (ts_equal(function->parameters[i], name))
                return TS_BAD(in->where, "%s() has two arguments named '%s'; rename one",
                              function->name, name);
        if (function->parameter_count == MOST_PARAMETERS)
            return TS_BAD(in->where, "%s() has over the limit of %d arguments; split it",
                          function->name, MOST_PARAMETERS);
        TS_PUSH(in->arena, function->parameters, function->parameter_count, name);
    } while (ts_scan_accept(in, ","));
    return ts_scan_expect(in, ")", error);
}

static tilesim_status scan_function(ts_scanner *in, ts_functions *functions,
                                    tilesim_error **error) {
    ts_function function = {.where = in->where};
    const char *start = in->at;
    TS_TRY(ts_scan_name(in, &function.name, error));
    const ts_function *clash = ts_function_find(functions, function.name);
    if (clash)
        return TS_BAD(function.where, "%s() is already defined at %s:%d; rename one", function.name,
                      clash->where.file, clash->where.line);
    if (ts_is_builtin(function.name))
        return TS_BAD(function.where, "%s() is built in; give the function another name",
                      function.name);
    TS_TRY(scan_parameters(in, &function, error));
    TS_TRY(ts_scan_expect(in, "=", error));
    TS_TRY(ts_scan_expr(in, &function.body, error));
    TS_TRY(ts_scan_text_since(in, start, &function.text, error));
    TS_TRY(count_terms(functions, &function, function.body, error));
    TS_NEED(ts_names_put(&functions->names, in->arena, function.name, functions->count));
    TS_PUSH(in->arena, functions->items, functions->count, function);
    return ts_scan_end_item(in, error);
}

tilesim_status ts_functions_parse(ts_arena *arena, const char *text, ts_where where,
                                  ts_functions *functions, tilesim_error **error) {
    ts_scanner in = {.arena = arena, .at = text, .where = where};
    while (ts_scan_next_item(&in))
        TS_TRY(scan_function(&in, functions, error));
    return TILESIM_OK;
}
