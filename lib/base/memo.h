/* What runs have worked out, for later runs of one study. A key holds all that its value depends
 * on, so a hit changes no result, and threads may share a memo. Its size is fixed: a new entry
 * takes the place of an old one. */
#ifndef TS_BASE_MEMO_H
#define TS_BASE_MEMO_H

#include "base/error.h"
#include <pthread.h>

enum { TS_MEMO_ENTRIES = 2048, TS_MEMO_ENTRY_BYTES = 1 << 15 };

/* Start from {0}, with ts_memo_init. */
typedef struct {
    pthread_mutex_t lock;
    struct ts_memo_entry *entries[TS_MEMO_ENTRIES];
} ts_memo;

void ts_memo_init(ts_memo *memo);
void ts_memo_release(ts_memo *memo);
/* Copies the value out, if there is one of this size. `memo` may be NULL. */
bool ts_memo_get(ts_memo *memo, uint64_t key, void *value, size_t bytes);
/* Does nothing with a value that is too large, or if memory is short. */
void ts_memo_put(ts_memo *memo, uint64_t key, const void *value, size_t bytes);

#endif
