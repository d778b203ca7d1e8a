/* Making and passing on errors. A message reads "cause; remedy". */
#ifndef TS_BASE_ERROR_H
#define TS_BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tilesim/status.h>

typedef struct {
    const char *file;
    int line;
} ts_where;

#define TS_NOWHERE ((ts_where){NULL, 0})
#define TS_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TS_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
/* An empty array may be NULL, to which C11 does not allow adding even 0. */
#define TS_END(items, count) ((count) ? (items) + (count) : (items))
#define TS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TS_MAX(a, b) ((a) > (b) ? (a) : (b))

/* `topic` is a few constant words by which a search groups the configurations that it drops. */
void ts_error_set(tilesim_error **error, const char *topic, ts_where where, const char *format, ...)
    TS_PRINTF(4);
void ts_error_set_no_memory(tilesim_error **error);
const char *ts_error_topic(const tilesim_error *error);
/* Adds a line that says where the failing thing was used. */
void ts_error_add_context(tilesim_error **error, ts_where where, const char *format, ...)
    TS_PRINTF(3);
/* Hands `from` to the caller, or destroys it if the caller wants none. */
void ts_error_pass(tilesim_error **error, tilesim_error *from);

/* These expect a `tilesim_error **error` in scope, and evaluate to the status. */
#define TS_FAIL(status, where, ...) (ts_error_set(error, "", where, __VA_ARGS__), status)
#define TS_BAD(where, ...) TS_FAIL(TILESIM_BAD_INPUT, where, __VA_ARGS__)
#define TS_UNFIT(topic, where, ...)                                                                \
    (ts_error_set(error, topic, where, __VA_ARGS__), TILESIM_DOES_NOT_FIT)
#define TS_NO_MEMORY() (ts_error_set_no_memory(error), TILESIM_NO_MEMORY)
#define TS_CANCELLED() TS_FAIL(TILESIM_CANCELLED, TS_NOWHERE, "stopped before the end")

_Static_assert(TILESIM_OK == 0, "a status is tested for truth, and starts as zero");

/* Whether a failure stops a whole study, and not only the row or point that met it. */
static inline bool ts_is_fatal(tilesim_status status) {
    return status != TILESIM_OK && status != TILESIM_BAD_INPUT && status != TILESIM_DOES_NOT_FIT;
}

#define TS_TRY(call)                                                                               \
    do {                                                                                           \
        tilesim_status tried_ = (call);                                                            \
        if (tried_ != TILESIM_OK)                                                                  \
            return tried_;                                                                         \
    } while (0)

#endif
