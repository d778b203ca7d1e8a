/* YAML as a flat list of dotted keys, each with its text and line. */
#ifndef TS_ARCH_YAML_H
#define TS_ARCH_YAML_H

#include "base/file.h"

typedef struct {
    const char *key; /* "dram.bandwidth"; an item of a sequence is its number */
    const char *value;
    ts_where where;
    bool merged; /* came through `<<`, so a written key may replace it */
} ts_setting;

typedef struct {
    ts_setting *items;
    int count;
} ts_settings;

/* Expands aliases and merges, and refuses duplicate keys. */
tilesim_status ts_yaml_read(ts_arena *arena, const ts_source *source, ts_settings *settings,
                            tilesim_error **error);
const ts_setting *ts_settings_find(const ts_settings *settings, const char *key);

#endif
