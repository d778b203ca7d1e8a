#include "frontend/lexer.h"

#include <string.h>

static tilesim_status skip_blanks(ts_lexer *in, tilesim_error **error) {
    for (;;) {
        const char *at = in->at;
        if (ts_is_blank(*at)) {
            in->line += *in->at++ == '\n';
        } else if (*at == '#' || (at[0] == '/' && at[1] == '/')) {
            in->at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            if (!end)
                return TS_BAD(((ts_where){in->where.file, in->line}),
                              "syntax error: the comment never ends; close it with */");
            while (in->at < end + 2)
                in->line += *in->at++ == '\n';
        } else {
            return TILESIM_OK;
        }
    }
}

static tilesim_status read_quoted(ts_lexer *in, tilesim_error **error) {
    for (in->at++;;) {
        size_t run = strcspn(in->at, "\"\\\n");
        ts_append(&in->text, in->at, run);
        in->at += run;
        char c = *in->at;
        if (!c)
            return TS_BAD(in->where, "syntax error: the string never ends; close it with \"");
        in->at++;
        if (c == '"')
            return TILESIM_OK;
        bool escapes = c == '\\' && *in->at && strchr("\"\\\n", *in->at);
        if (!escapes || *in->at == '\\')
            ts_append(&in->text, &c, 1);
        if (escapes && (c = *in->at++) != '\n')
            ts_append(&in->text, &c, 1);
        in->line += c == '\n';
    }
}

static tilesim_status read_joined(ts_lexer *in, tilesim_error **error) {
    for (;;) {
        TS_TRY(read_quoted(in, error));
        TS_TRY(skip_blanks(in, error));
        if (*in->at != '+')
            return TILESIM_OK;
        in->at++;
        TS_TRY(skip_blanks(in, error));
        if (*in->at != '"')
            return TS_BAD(in->where,
                          "syntax error: + joins quoted strings; quote the whole expression");
    }
}

static tilesim_status read_html(ts_lexer *in, tilesim_error **error) {
    const char *start = ++in->at;
    for (int depth = 1; depth; in->at++) {
        if (!*in->at)
            return TS_BAD(in->where,
                          "syntax error: the HTML string never ends; close it with >, or "
                          "put the expression in quotes");
        depth += (*in->at == '<') - (*in->at == '>');
        in->line += *in->at == '\n';
    }
    ts_append(&in->text, start, (size_t)(in->at - 1 - start));
    return TILESIM_OK;
}

static tilesim_status read_numeral(ts_lexer *in, tilesim_error **error) {
    const char *start = in->at;
    in->at += *in->at == '-';
    in->at += strspn(in->at, "0123456789");
    if (*in->at == '.')
        in->at += 1 + strspn(in->at + 1, "0123456789");
    if (ts_is_letter(*in->at))
        return TS_BAD(in->where,
                      "syntax error: a number runs into a name at '%.*s'; put the value in quotes",
                      (int)TS_MIN(strcspn(start, " ,;]\n"), 40), start);
    ts_append(&in->text, start, (size_t)(in->at - start));
    return TILESIM_OK;
}

static void read_word(ts_lexer *in) {
    static const struct {
        const char *word;
        int token;
    } keywords[] = {{"strict", TS_TOKEN_STRICT},   {"graph", TS_TOKEN_GRAPH},
                    {"digraph", TS_TOKEN_DIGRAPH}, {"subgraph", TS_TOKEN_SUBGRAPH},
                    {"node", TS_TOKEN_NODE},       {"edge", TS_TOKEN_EDGE}};
    const char *start = in->at;
    while (ts_is_letter(*in->at) || ts_is_digit(*in->at))
        in->at++;
    ts_append(&in->text, start, (size_t)(in->at - start));
    for (int i = 0; i < TS_COUNT(keywords) && in->at - start >= 4; i++)
        if (ts_equal_nocase(ts_text_string(&in->text), keywords[i].word))
            in->token = keywords[i].token;
}

tilesim_status ts_lexer_advance(ts_lexer *in, tilesim_error **error) {
    TS_TRY(skip_blanks(in, error));
    const char *at = in->start = in->at, *digits = at + (*at == '-');
    in->where.line = in->line;
    in->token = TS_TOKEN_ID;
    ts_text_clear(&in->text);
    if (ts_is_letter(*at)) {
        read_word(in);
    } else if (*at == '"') {
        TS_TRY(read_joined(in, error));
    } else if (*at == '<') {
        TS_TRY(read_html(in, error));
    } else if (ts_is_digit(*digits) || (*digits == '.' && ts_is_digit(digits[1]))) {
        TS_TRY(read_numeral(in, error));
    } else if (*at == '-' && (at[1] == '>' || at[1] == '-')) {
        in->token = at[1] == '>' ? TS_TOKEN_ARROW : TS_TOKEN_DASHES;
        in->at += 2;
    } else {
        _Static_assert(TS_TOKEN_END == 0 && TS_TOKEN_ID > UINT8_MAX,
                       "any other byte is its own token");
        in->token = (unsigned char)*at;
        in->at += *at != 0;
    }
    TS_NEED(!in->text.failed);
    return TILESIM_OK;
}
