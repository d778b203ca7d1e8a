/* Of the reasons why each of a search's candidates cannot run, the one to tell the user. */
#ifndef TS_RUN_REFUSAL_H
#define TS_RUN_REFUSAL_H

#include "base/error.h"

/* Start from {0}. Reasons beyond the first few dozen that differ are dropped. */
typedef struct {
    struct ts_refusal {
        tilesim_error *error;
        int64_t candidates;
    } items[64];
    int count;
} ts_refusals;

/* Takes the error. */
void ts_refusals_add(ts_refusals *refusals, tilesim_error *error);
/* Returns the true cause, or NULL if none was added, and releases the rest. */
tilesim_error *ts_refusals_finish(ts_refusals *refusals);

#endif
