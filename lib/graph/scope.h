/* The values of a graph's names, for one GPU and one set of parameters. */
#ifndef TS_GRAPH_SCOPE_H
#define TS_GRAPH_SCOPE_H

#include "arch/arch.h"
#include "expr/compile.h"
#include "graph/graph.h"

/* The topics of what ts_scope_check_requirements refuses. */
#define TS_BREAKS_RANGE "a parameter is out of range"
#define TS_BREAKS_REQUIRE "breaks a `require`"

typedef struct {
    int slot;
    const ts_code *code;
} ts_let;

typedef struct {
    ts_let *items; /* each after those it reads */
    int count;
} ts_lets;

typedef struct ts_scope {
    ts_compiler compiler; /* first, so that its callback can find the scope */
    const tilesim_graph *graph;
    const tilesim_arch *arch;
    int loop;               /* where the expression being compiled stands */
    const ts_code **values; /* per symbol; a parameter's is set before use, or defaults */
    const ts_code **bounds; /* per grid axis and loop variable */
    bool *resolving;
    ts_lets *lets; /* per loop: those that vary, and so take a slot */
    ts_usage usage;
    tilesim_status (*count_resident_clusters)(struct ts_scope *scope, int64_t *count,
                                              tilesim_error **error);
} ts_scope;

/* `params` has a value or NULL for each parameter, and may be NULL itself. */
tilesim_status ts_scope_init(ts_scope *scope, ts_arena *arena, const tilesim_graph *graph,
                             const tilesim_arch *arch, const ts_code *const *params,
                             tilesim_error **error);
tilesim_status ts_scope_symbol(ts_scope *scope, int index, const ts_code **code,
                               tilesim_error **error);
/* The parameters' ranges, and then `require`. */
tilesim_status ts_scope_check_requirements(ts_scope *scope, tilesim_error **error);

/* A whole number from `least` to `most` that depends on parameters alone. `*value` is left as it
 * is if `expr` is NULL. */
tilesim_status ts_scope_integer(ts_scope *scope, const ts_expr *expr, const char *what,
                                int64_t least, int64_t most, int64_t *value, tilesim_error **error);
tilesim_status ts_scope_flag(ts_scope *scope, const ts_expr *expr, const char *what, bool *value,
                             tilesim_error **error);
/* The position in `words` of the name that `expr` gives. */
tilesim_status ts_scope_word(ts_scope *scope, const ts_expr *expr, const char *what,
                             const char *const *words, int *index, tilesim_error **error);
/* Replaces `condition ? yes : no` by the branch that the parameters select, at any depth. */
tilesim_status ts_scope_branch(ts_scope *scope, const ts_expr **expr, const char *what,
                               tilesim_error **error);
/* The group that runs a node, and the expression of its one member, or NULL for all. */
tilesim_status ts_scope_group(ts_scope *scope, const ts_node_syntax *node, int *group,
                              const ts_expr **member, tilesim_error **error);
/* The values that a parameter's `of` lists. */
tilesim_status ts_scope_choices(ts_scope *scope, int param, const ts_code ***choices, int *count,
                                tilesim_error **error);
/* A value as the user types it: a number, an expression of numbers, a name or a list. */
tilesim_status ts_parse_value(ts_arena *arena, const char *name, const char *text, ts_where where,
                              const ts_code **value, tilesim_error **error);

static inline uint64_t ts_loop_bit(int depth) {
    return UINT64_C(1) << (TS_MAX_GRID_AXES + depth);
}

#endif
