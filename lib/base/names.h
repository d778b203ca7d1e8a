/* Finding names, and suggesting the nearest when one is misspelt. */
#ifndef TS_BASE_NAMES_H
#define TS_BASE_NAMES_H

#include "base/arena.h"
#include "base/text.h"

/* A map from name to index. Start from {0}; the names must outlive it. */
typedef struct {
    struct ts_name_slot {
        const char *name;
        uint32_t hash;
        int index;
    } * slots;
    uint32_t capacity, count;
} ts_names;

int ts_names_find(const ts_names *names, const char *name); /* -1 if absent */
bool ts_names_put(ts_names *names, ts_arena *arena, const char *name, int index);

/* Position in a NULL-terminated list, or -1. */
int ts_word_index(const char *const *words, const char *word);

/* Start from {.wanted = name}, offer each known name, then ask for the remedy. */
typedef struct {
    const char *wanted, *nearest;
    int distance, offered;
    ts_phrase known;
} ts_suggestion;

void ts_suggest(ts_suggestion *suggestion, const char *known);
ts_phrase ts_suggestion_remedy(const ts_suggestion *suggestion);
ts_phrase ts_remedy_from_words(const char *const *words, const char *wanted);
ts_phrase ts_remedy_from_names(const ts_names *names, const char *wanted);

static inline uint64_t ts_mix(uint64_t seed, uint64_t value) {
    uint64_t mixed = (seed ^ value) * UINT64_C(0x9E3779B97F4A7C15) + value + 1;
    mixed = (mixed ^ mixed >> 31) * UINT64_C(0xD6E8FEB86659FD93);
    return mixed ^ mixed >> 32;
}
uint64_t ts_mix_real(uint64_t seed, double value);
uint64_t ts_mix_string(uint64_t seed, const char *string);

#endif
