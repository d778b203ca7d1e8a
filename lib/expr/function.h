/* Functions that a graph defines. A call is compiled in place, so it costs what its body would. */
#ifndef TS_EXPR_FUNCTION_H
#define TS_EXPR_FUNCTION_H

#include "base/names.h"
#include "expr/expr.h"

typedef struct {
    const char *name;
    ts_where where;
    const char *text; /* the whole definition, as written */
    const char **parameters;
    int parameter_count;
    const ts_expr *body;
    int terms; /* of the body, with the functions that it calls written out */
} ts_function;

typedef struct {
    ts_function *items; /* each after those that it calls */
    int count;
    ts_names names;
} ts_functions;

/* Adds a list of definitions such as "half(x) = x / 2". */
tilesim_status ts_functions_parse(ts_arena *arena, const char *text, ts_where where,
                                  ts_functions *functions, tilesim_error **error);
/* NULL if there is none. `functions` may be NULL itself. */
const ts_function *ts_function_find(const ts_functions *functions, const char *name);

#endif
