/* A map from a line of memory to what is known of it. */
#ifndef TS_PROFILE_LINES_H
#define TS_PROFILE_LINES_H

#include "base/names.h"

typedef struct {
    uint64_t key;    /* the line's number, plus 1 */
    int64_t toucher; /* the last: a position in a trace, or a CTA */
    uint64_t fetched_at;
    uint8_t held, written, fetcher; /* sectors; and the warp that last asked for a new one */
} ts_known_line;

typedef struct {
    ts_known_line *slots;
    uint64_t mask;
} ts_line_map;

static inline tilesim_status ts_line_map_open(ts_arena *arena, ts_line_map *map, int64_t lines,
                                              tilesim_error **error) {
    for (map->mask = 1; map->mask < (uint64_t)(lines + lines / 4);)
        map->mask = 2 * map->mask + 1;
    TS_NEW(arena, map->slots, map->mask + 1);
    return TILESIM_OK;
}

/* A new line has no sectors. */
static inline ts_known_line *ts_line_at(const ts_line_map *map, uint64_t line) {
    uint64_t at = line * UINT64_C(0x9E3779B97F4A7C15) >> 32 & map->mask;
    while (map->slots[at].key && map->slots[at].key != line + 1)
        at = (at + 1) & map->mask;
    map->slots[at].key = line + 1;
    return &map->slots[at];
}

#endif
