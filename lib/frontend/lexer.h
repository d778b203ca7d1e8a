/* The tokens of DOT. */
#ifndef TS_FRONTEND_LEXER_H
#define TS_FRONTEND_LEXER_H

#include "base/arena.h"
#include "base/text.h"

/* Punctuation is its own character. */
enum {
    TS_TOKEN_END = 0,
    TS_TOKEN_ID = 256,
    TS_TOKEN_ARROW,
    TS_TOKEN_DASHES,
    TS_TOKEN_STRICT,
    TS_TOKEN_GRAPH,
    TS_TOKEN_DIGRAPH,
    TS_TOKEN_SUBGRAPH,
    TS_TOKEN_NODE,
    TS_TOKEN_EDGE
};

typedef struct {
    const char *at, *start;
    int line;
    int token;
    ts_where where; /* of the token */
    ts_text text;   /* of the token, without quotes; the owner releases it */
} ts_lexer;

tilesim_status ts_lexer_advance(ts_lexer *in, tilesim_error **error);

#endif
