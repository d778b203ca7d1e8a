/* From an expression's syntax to its code. */
#ifndef TS_EXPR_COMPILE_H
#define TS_EXPR_COMPILE_H

#include "base/limits.h"
#include "expr/code.h"
#include "expr/function.h"

/* Bits of ts_code.depends from here up belong to the variables of first(), sum_over() and so on. */
enum { TS_FIRST_FOLD_BIT = 32 };

typedef struct ts_compiler {
    ts_arena *arena;
    /* Gives a name's value, or NULL if it has none. With `needed`, that is an error instead. */
    tilesim_status (*resolve)(struct ts_compiler *compiler, const char *name, ts_where where,
                              bool needed, const ts_code **code, tilesim_error **error);
    const ts_functions *functions;
    const ts_function *function;     /* whose body is being compiled, or NULL */
    const ts_code *const *arguments; /* of that function */
    int slots;                       /* frame slots handed out so far */
    bool real_division; /* `/` keeps fractions, as in counts of operations per element */
    int depth;
    int guards; /* enclosing conditions that vary: under one, a fault waits until it is reached */
    int folds, first_visible_fold;
    struct {
        const char *name;
        const ts_code *code;
    } fold_variables[TS_MAX_FOLD_DEPTH];
} ts_compiler;

tilesim_status ts_compile(ts_compiler *compiler, const ts_expr *expr, const ts_code **code,
                          tilesim_error **error);
/* As ts_compile, but a lone name that means nothing stands for itself. */
tilesim_status ts_compile_value(ts_compiler *compiler, const ts_expr *expr, const ts_code **code,
                                tilesim_error **error);
tilesim_status ts_compile_integer(ts_compiler *compiler, const ts_expr *expr, const ts_code **code,
                                  tilesim_error **error);
/* A number that is the same everywhere in the kernel. */
tilesim_status ts_compile_real(ts_compiler *compiler, const ts_expr *expr, double *value,
                               tilesim_error **error);

bool ts_is_builtin(const char *name);
/* For a call of a function that is neither built in nor among `functions`. */
ts_phrase ts_function_remedy(const ts_functions *functions, const char *name);

/* Makers of code, in fold.c. */
tilesim_status ts_code_integer(ts_arena *arena, int64_t value, const ts_code **code,
                               tilesim_error **error);
tilesim_status ts_code_real(ts_arena *arena, double value, const ts_code **code,
                            tilesim_error **error);
tilesim_status ts_code_name(ts_arena *arena, const char *name, const ts_code **code,
                            tilesim_error **error);
tilesim_status ts_code_list(ts_arena *arena, const int64_t *items, int64_t count,
                            const ts_code **code, tilesim_error **error);
/* Takes the next frame slot. */
tilesim_status ts_code_variable(ts_compiler *compiler, ts_range range, uint64_t depends,
                                const ts_code **code, tilesim_error **error);
/* `shape` gives op, a, b, c, slot and where. */
tilesim_status ts_code_operation(ts_compiler *compiler, ts_code shape, const ts_code **code,
                                 tilesim_error **error);
/* Replaces a whole real by its integer; anything else but an integer is an error. */
tilesim_status ts_code_to_integer(ts_arena *arena, ts_where where, const ts_code **code,
                                  tilesim_error **error);

#endif
