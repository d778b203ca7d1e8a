#include "expr/expr.h"

#include "base/limits.h"
#include "base/text.h"
#include <math.h>
#include <string.h>

enum { LOOSEST = 1, SUM_PRECEDENCE = 9 };

/* C's operators; where one symbol begins another, the longer comes first. */
static const struct {
    const char *symbol;
    int precedence;
} binary_operators[] = {{"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5},  {"==", 6},
                        {"!=", 6}, {"<<", 8}, {">>", 8}, {"<=", 7}, {">=", 7}, {"<", 7},
                        {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};

static void skip(ts_scanner *scanner, bool lines) {
    for (;; scanner->at++) {
        if (scanner->at[0] == '/' && scanner->at[1] == '/')
            scanner->at += strcspn(scanner->at, "\n");
        if (!ts_is_blank(*scanner->at) || (*scanner->at == '\n' && !lines))
            return;
        scanner->where.line += *scanner->at == '\n' && scanner->where.line;
    }
}

char ts_scan_peek(ts_scanner *scanner) {
    skip(scanner, scanner->brackets || scanner->spans_lines);
    if (*scanner->at == '\n') {
        /* No item begins with an operator, so such a line goes on with the one before. */
        ts_scanner ahead = *scanner;
        skip(&ahead, true);
        if (*ahead.at && strchr("?:&|+*", *ahead.at))
            *scanner = ahead;
    }
    return *scanner->at;
}

static bool in_word(char c) {
    return ts_is_letter(c) || ts_is_digit(c);
}

bool ts_scan_accept(ts_scanner *scanner, const char *token) {
    if (ts_scan_peek(scanner) != token[0])
        return false;
    size_t length = strlen(token);
    if (strncmp(scanner->at, token, length) != 0 ||
        (ts_is_letter(token[0]) && in_word(scanner->at[length])))
        return false;
    scanner->at += length;
    scanner->brackets += (*token == '(' || *token == '[') - (*token == ')' || *token == ']');
    return true;
}

tilesim_status ts_scan_unexpected(ts_scanner *scanner, const char *wanted, tilesim_error **error) {
    char next = ts_scan_peek(scanner);
    if (!next || next == '\n')
        return TS_BAD(scanner->where, "syntax error: the text ends early; add %s", wanted);
    size_t shown = strcspn(scanner->at, "\n");
    return TS_BAD(scanner->where, "syntax error at '%.*s'; expected %s", (int)TS_MIN(shown, 24),
                  scanner->at, wanted);
}

tilesim_status ts_scan_expect(ts_scanner *scanner, const char *token, tilesim_error **error) {
    if (ts_scan_accept(scanner, token))
        return TILESIM_OK;
    return ts_scan_unexpected(scanner, ts_phrase_of("'%s'", token).text, error);
}

tilesim_status ts_scan_name(ts_scanner *scanner, const char **name, tilesim_error **error) {
    if (!ts_is_letter(ts_scan_peek(scanner)))
        return ts_scan_unexpected(scanner, "a name", error);
    const char *start = scanner->at;
    while (in_word(*scanner->at) || (*scanner->at == '.' && ts_is_letter(scanner->at[1])))
        scanner->at++;
    TS_NEED(*name = ts_strndup(scanner->arena, start, (size_t)(scanner->at - start)));
    return TILESIM_OK;
}

static tilesim_status too_deep(const ts_scanner *scanner, tilesim_error **error) {
    return TS_BAD(scanner->where,
                  "the expression is nested over the limit of %d; split it with let",
                  TS_MAX_EXPR_DEPTH);
}

static tilesim_status make(ts_scanner *scanner, ts_expr_kind kind, const char *name, ts_expr **expr,
                           tilesim_error **error) {
    TS_NEW(scanner->arena, *expr, 1);
    **expr = (ts_expr){.kind = kind, .where = scanner->where, .name = name};
    return TILESIM_OK;
}

static tilesim_status adopt(ts_scanner *scanner, ts_expr *parent, const ts_expr *child,
                            tilesim_error **error) {
    TS_PUSH(scanner->arena, parent->arguments, parent->count, child);
    parent->depth = TS_MAX(parent->depth, child->depth + 1);
    return parent->depth > TS_MAX_EXPR_DEPTH ? too_deep(scanner, error) : TILESIM_OK;
}

static tilesim_status adopt_next(ts_scanner *scanner, ts_expr *parent, tilesim_error **error) {
    const ts_expr *child;
    TS_TRY(ts_scan_expr(scanner, &child, error));
    return adopt(scanner, parent, child, error);
}

static tilesim_status scan_arguments(ts_scanner *scanner, ts_expr *parent, const char *closer,
                                     tilesim_error **error) {
    if (ts_scan_accept(scanner, closer))
        return TILESIM_OK;
    do
        TS_TRY(adopt_next(scanner, parent, error));
    while (ts_scan_accept(scanner, ","));
    return ts_scan_expect(scanner, closer, error);
}

static tilesim_status scan_number(ts_scanner *scanner, ts_expr *number, tilesim_error **error) {
    const char *start = scanner->at, *end = start + strspn(start, "0123456789");
    bool fraction = *end == '.' && end[1] != '.';
    bool exponent = (*end | 32) == 'e' && end[1] && strchr("0123456789+-", end[1]);
    bool overflow = false;
    if (fraction || exponent) {
        char *after;
        number->kind = TS_EXPR_REAL;
        number->real = ts_strtod(start, &after);
        overflow = !isfinite(number->real);
        end = after;
    } else {
        for (const char *digit = start; digit < end && !overflow; digit++)
            overflow = __builtin_mul_overflow(number->integer, 10, &number->integer) ||
                       __builtin_add_overflow(number->integer, *digit - '0', &number->integer);
    }
    if (overflow)
        return TS_BAD(scanner->where,
                      "overflow: %.*s does not fit in 64 bits; use a smaller number",
                      (int)TS_MIN(end - start, 40), start);
    scanner->at = end;
    return TILESIM_OK;
}

static tilesim_status scan_primary(ts_scanner *scanner, const ts_expr **expr,
                                   tilesim_error **error) {
    if (ts_scan_accept(scanner, "(")) {
        TS_TRY(ts_scan_expr(scanner, expr, error));
        return ts_scan_expect(scanner, ")", error);
    }
    ts_expr *made;
    TS_TRY(make(scanner, TS_EXPR_INTEGER, NULL, &made, error));
    *expr = made;
    char next = *scanner->at;
    if (ts_is_digit(next) || (next == '.' && ts_is_digit(scanner->at[1])))
        return scan_number(scanner, made, error);
    if (ts_scan_accept(scanner, "[")) {
        made->kind = TS_EXPR_LIST;
        return scan_arguments(scanner, made, "]", error);
    }
    bool quoted = ts_scan_accept(scanner, "'");
    if (!quoted && !ts_is_letter(next))
        return ts_scan_unexpected(scanner, "a number, a name or '('", error);
    made->kind = quoted ? TS_EXPR_QUOTED : TS_EXPR_NAME;
    TS_TRY(ts_scan_name(scanner, &made->name, error));
    if (quoted)
        return ts_scan_expect(scanner, "'", error);
    if (!ts_scan_accept(scanner, "("))
        return TILESIM_OK;
    made->kind = TS_EXPR_CALL;
    return scan_arguments(scanner, made, ")", error);
}

static tilesim_status scan_unary(ts_scanner *scanner, const ts_expr **expr, tilesim_error **error) {
    static const char *const unary_operators[] = {"-", "!", "~", "+"};
    ts_expr *made;
    for (int i = 0; i < TS_COUNT(unary_operators); i++)
        if (ts_scan_accept(scanner, unary_operators[i])) {
            TS_TRY(ts_scan_operand(scanner, expr, error));
            TS_TRY(make(scanner, TS_EXPR_CALL, unary_operators[i], &made, error));
            TS_TRY(adopt(scanner, made, *expr, error));
            *expr = made;
            return TILESIM_OK;
        }
    TS_TRY(scan_primary(scanner, expr, error));
    while (ts_scan_accept(scanner, "[")) {
        TS_TRY(make(scanner, TS_EXPR_INDEX, NULL, &made, error));
        TS_TRY(adopt(scanner, made, *expr, error));
        TS_TRY(scan_arguments(scanner, made, "]", error));
        *expr = made;
    }
    return TILESIM_OK;
}

tilesim_status ts_scan_operand(ts_scanner *scanner, const ts_expr **expr, tilesim_error **error) {
    skip(scanner, true);
    if (scanner->depth >= TS_MAX_EXPR_DEPTH)
        return too_deep(scanner, error);
    scanner->depth++;
    tilesim_status status = scan_unary(scanner, expr, error);
    scanner->depth--;
    return status;
}

static int next_operator(ts_scanner *scanner) {
    char next = ts_scan_peek(scanner);
    for (int i = 0; next && i < TS_COUNT(binary_operators); i++)
        if (next == binary_operators[i].symbol[0] &&
            ts_starts_with(scanner->at, binary_operators[i].symbol))
            return i;
    return -1;
}

static tilesim_status scan_binary(ts_scanner *scanner, int loosest, const ts_expr **expr,
                                  tilesim_error **error) {
    TS_TRY(ts_scan_operand(scanner, expr, error));
    for (int i; (i = next_operator(scanner)) >= 0 && binary_operators[i].precedence >= loosest;) {
        scanner->at += strlen(binary_operators[i].symbol);
        ts_expr *made;
        TS_TRY(make(scanner, TS_EXPR_CALL, binary_operators[i].symbol, &made, error));
        TS_TRY(adopt(scanner, made, *expr, error));
        TS_TRY(scan_binary(scanner, binary_operators[i].precedence + 1, expr, error));
        TS_TRY(adopt(scanner, made, *expr, error));
        *expr = made;
    }
    return TILESIM_OK;
}

tilesim_status ts_scan_sum(ts_scanner *scanner, const ts_expr **expr, tilesim_error **error) {
    return scan_binary(scanner, SUM_PRECEDENCE, expr, error);
}

tilesim_status ts_scan_expr(ts_scanner *scanner, const ts_expr **expr, tilesim_error **error) {
    TS_TRY(scan_binary(scanner, LOOSEST, expr, error));
    if (!ts_scan_accept(scanner, "?"))
        return TILESIM_OK;
    ts_expr *choice;
    TS_TRY(make(scanner, TS_EXPR_CALL, "?", &choice, error));
    TS_TRY(adopt(scanner, choice, *expr, error));
    scanner->depth++;
    TS_TRY(adopt_next(scanner, choice, error));
    TS_TRY(ts_scan_expect(scanner, ":", error));
    TS_TRY(adopt_next(scanner, choice, error));
    scanner->depth--;
    *expr = choice;
    return TILESIM_OK;
}

bool ts_scan_next_item(ts_scanner *scanner) {
    for (skip(scanner, true); *scanner->at == ';'; skip(scanner, true))
        scanner->at++;
    return *scanner->at;
}

tilesim_status ts_scan_end_item(ts_scanner *scanner, tilesim_error **error) {
    char next = ts_scan_peek(scanner);
    if (next && next != ';' && next != '\n')
        return ts_scan_unexpected(scanner, "';' or a line break between items", error);
    return TILESIM_OK;
}

tilesim_status ts_scan_text_since(ts_scanner *scanner, const char *start, const char **text,
                                  tilesim_error **error) {
    char *copy;
    TS_NEED(copy = ts_strndup(scanner->arena, start, (size_t)(scanner->at - start)));
    char *last_line = strrchr(copy, '\n'), *comment = strstr(last_line ? last_line : copy, "//");
    if (comment)
        *comment = 0;
    *text = ts_trim(copy);
    return TILESIM_OK;
}

bool ts_is_conditional(const ts_expr *expr) {
    return expr->kind == TS_EXPR_CALL && ts_equal(expr->name, "?");
}

tilesim_status ts_expr_parse(ts_arena *arena, const char *text, ts_where where,
                             const ts_expr **expr, tilesim_error **error) {
    ts_scanner scanner = {.arena = arena, .at = text, .where = where, .spans_lines = true};
    TS_TRY(ts_scan_expr(&scanner, expr, error));
    if (ts_scan_peek(&scanner))
        return ts_scan_unexpected(&scanner, "an operator, or nothing more", error);
    return TILESIM_OK;
}
