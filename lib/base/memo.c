#include "base/memo.h"

#include <stdlib.h>
#include <string.h>

typedef struct ts_memo_entry {
    uint64_t key;
    size_t bytes;
    char value[];
} entry;

void ts_memo_init(ts_memo *memo) {
    memo->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

void ts_memo_release(ts_memo *memo) {
    for (int i = 0; i < TS_MEMO_ENTRIES; i++)
        if (memo->entries[i])
            free(memo->entries[i]);
}

bool ts_memo_get(ts_memo *memo, uint64_t key, void *value, size_t bytes) {
    if (!memo)
        return false;
    pthread_mutex_lock(&memo->lock);
    const entry *found = memo->entries[key % TS_MEMO_ENTRIES];
    bool hit = found && found->key == key && found->bytes == bytes;
    if (hit)
        memcpy(value, found->value, bytes);
    pthread_mutex_unlock(&memo->lock);
    return hit;
}

void ts_memo_put(ts_memo *memo, uint64_t key, const void *value, size_t bytes) {
    entry *added = memo && bytes <= TS_MEMO_ENTRY_BYTES ? malloc(sizeof *added + bytes) : NULL;
    if (!added)
        return;
    added->key = key;
    added->bytes = bytes;
    memcpy(added->value, value, bytes);
    pthread_mutex_lock(&memo->lock);
    entry *old = memo->entries[key % TS_MEMO_ENTRIES];
    memo->entries[key % TS_MEMO_ENTRIES] = added;
    pthread_mutex_unlock(&memo->lock);
    free(old);
}
