/* The caller's way to stop long work. */
#ifndef TS_BASE_CANCEL_H
#define TS_BASE_CANCEL_H

#include <stdbool.h>

typedef struct {
    int (*is_cancelled)(void *context);
    void *context;
} ts_cancel;

static inline bool ts_is_cancelled(ts_cancel cancel) {
    return cancel.is_cancelled && cancel.is_cancelled(cancel.context);
}

#endif
