/* The syntax of expressions, and a scanner for the lists that hold them. */
#ifndef TS_EXPR_EXPR_H
#define TS_EXPR_EXPR_H

#include "base/arena.h"

typedef enum {
    TS_EXPR_INTEGER,
    TS_EXPR_REAL,
    TS_EXPR_NAME,
    TS_EXPR_QUOTED, /* 'name': a name that is never looked up */
    TS_EXPR_CALL,   /* also every operator, under its symbol */
    TS_EXPR_LIST,
    TS_EXPR_INDEX
} ts_expr_kind;

typedef struct ts_expr {
    ts_expr_kind kind;
    int count, depth;
    ts_where where;
    union {
        int64_t integer;
        double real;
        const char *name;
    };
    const struct ts_expr **arguments;
} ts_expr;

typedef struct {
    ts_arena *arena;
    const char *at;
    ts_where where;
    int brackets, depth;
    bool spans_lines; /* the text is no list, so a line break is only a blank */
} ts_scanner;

/* The next character that is not a blank or a comment. */
char ts_scan_peek(ts_scanner *scanner);
/* Consumes `token` if it comes next. A word must be whole. */
bool ts_scan_accept(ts_scanner *scanner, const char *token);
tilesim_status ts_scan_expect(ts_scanner *scanner, const char *token, tilesim_error **error);
tilesim_status ts_scan_unexpected(ts_scanner *scanner, const char *wanted, tilesim_error **error);
tilesim_status ts_scan_name(ts_scanner *scanner, const char **name, tilesim_error **error);
tilesim_status ts_scan_expr(ts_scanner *scanner, const ts_expr **expr, tilesim_error **error);
/* An expression that ends before `|`, `<` or any looser operator. */
tilesim_status ts_scan_sum(ts_scanner *scanner, const ts_expr **expr, tilesim_error **error);
/* An operand with no binary operator. */
tilesim_status ts_scan_operand(ts_scanner *scanner, const ts_expr **expr, tilesim_error **error);
/* Skips separators; false at the end of the text. */
bool ts_scan_next_item(ts_scanner *scanner);
tilesim_status ts_scan_end_item(ts_scanner *scanner, tilesim_error **error);
/* A copy of what was read from `start` on, without a comment at its end. */
tilesim_status ts_scan_text_since(ts_scanner *scanner, const char *start, const char **text,
                                  tilesim_error **error);
/* All of `text` as one expression. */
tilesim_status ts_expr_parse(ts_arena *arena, const char *text, ts_where where,
                             const ts_expr **expr, tilesim_error **error);

/* Whether it is `condition ? yes : no`. */
bool ts_is_conditional(const ts_expr *expr);

#endif
