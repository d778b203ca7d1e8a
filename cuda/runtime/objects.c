/* Tables of what the program has made or registered, on the C library's search trees. */
#include "runtime/runtime.h"

#include <search.h>
#include <stdlib.h>

static int compare_keys(const void *a, const void *b) {
    ts_handle first = *(const ts_handle *)a, second = *(const ts_handle *)b;
    return (first > second) - (first < second);
}

ts_handle ts_new_handle(void) {
    static ts_handle next = TS_FIRST_HANDLE;
    return next++;
}

void *ts_table_add(ts_table *table, ts_handle key, size_t bytes) {
    ts_handle *object = ts_must_have(calloc(1, bytes));
    *object = key;
    ts_must_have(tsearch(object, &table->root, compare_keys));
    return object;
}

void *ts_table_find(const ts_table *table, ts_handle key) {
    void *const *node = tfind(&key, &table->root, compare_keys);
    return node ? *node : NULL;
}

void *ts_table_any(const ts_table *table) {
    return table->root ? *(void *const *)table->root : NULL;
}

void ts_table_remove(ts_table *table, void *object) {
    tdelete(object, &table->root, compare_keys);
    free(object);
}

void ts_table_clear(ts_table *table) {
    for (void *object; (object = ts_table_any(table));)
        ts_table_remove(table, object);
}
