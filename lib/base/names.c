#include "base/names.h"

#include <string.h>

uint64_t ts_mix_string(uint64_t seed, const char *string) {
    uint64_t hash = seed;
    for (; *string; string++)
        hash = (hash ^ (unsigned char)*string) * UINT64_C(0x100000001B3);
    return ts_mix(hash, seed + 1);
}

static struct ts_name_slot *probe(const ts_names *names, const char *name, uint32_t hash) {
    for (uint32_t at = hash;; at++) {
        struct ts_name_slot *slot = &names->slots[at & (names->capacity - 1)];
        if (!slot->name || (slot->hash == hash && ts_equal(slot->name, name)))
            return slot;
    }
}

int ts_names_find(const ts_names *names, const char *name) {
    if (!names->count)
        return -1;
    const struct ts_name_slot *slot = probe(names, name, (uint32_t)ts_mix_string(0, name));
    return slot->name ? slot->index : -1;
}

bool ts_names_put(ts_names *names, ts_arena *arena, const char *name, int index) {
    if (2 * names->count >= names->capacity) {
        ts_names larger = {NULL, names->capacity ? 2 * names->capacity : 16, names->count};
        larger.slots = ts_alloc(arena, larger.capacity, sizeof *larger.slots);
        if (!larger.slots)
            return false;
        for (uint32_t i = 0; i < names->capacity; i++)
            if (names->slots[i].name)
                *probe(&larger, names->slots[i].name, names->slots[i].hash) = names->slots[i];
        *names = larger;
    }
    uint32_t hash = (uint32_t)ts_mix_string(0, name);
    struct ts_name_slot *slot = probe(names, name, hash);
    names->count += !slot->name;
    *slot = (struct ts_name_slot){name, hash, index};
    return true;
}

int ts_word_index(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (ts_equal(words[i], word))
            return i;
    return -1;
}

enum { LONGEST_COMPARED = 48, MOST_LISTED = 12 };

/* Edits between two names, where letter case is free and a swap of neighbours is one edit. */
static int edit_distance(const char *a, const char *b) {
    int rows = (int)strnlen(a, LONGEST_COMPARED), columns = (int)strnlen(b, LONGEST_COMPARED);
    int cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            int best = i + j;
            if (i && j) {
                best = cost[i - 1][j - 1] + (ts_lower(a[i - 1]) != ts_lower(b[j - 1]));
                best = TS_MIN(best, TS_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = TS_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[rows][columns];
}

void ts_suggest(ts_suggestion *suggestion, const char *known) {
    int distance = 2 * edit_distance(suggestion->wanted, known);
    distance += ts_lower(known[0]) != ts_lower(suggestion->wanted[0]);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
    if (suggestion->offered++ < MOST_LISTED)
        suggestion->known = ts_phrase_of("%s%s%s", suggestion->known.text,
                                         suggestion->offered > 1 ? ", " : "", known);
}

ts_phrase ts_suggestion_remedy(const ts_suggestion *suggestion) {
    if (!suggestion->nearest)
        return ts_phrase_of("none is declared, so declare it or leave it out");
    bool close = suggestion->distance / 2 <= 1 + (int)strlen(suggestion->wanted) / 3;
    if (close || suggestion->offered > MOST_LISTED)
        return ts_phrase_of("did you mean '%s'?", suggestion->nearest);
    return ts_phrase_of("use one of: %s", suggestion->known.text);
}

ts_phrase ts_remedy_from_words(const char *const *words, const char *wanted) {
    ts_suggestion suggestion = {.wanted = wanted};
    for (; *words; words++)
        ts_suggest(&suggestion, *words);
    return ts_suggestion_remedy(&suggestion);
}

ts_phrase ts_remedy_from_names(const ts_names *names, const char *wanted) {
    ts_suggestion suggestion = {.wanted = wanted};
    for (uint32_t i = 0; i < names->capacity; i++)
        if (names->slots[i].name)
            ts_suggest(&suggestion, names->slots[i].name);
    return ts_suggestion_remedy(&suggestion);
}

uint64_t ts_mix_real(uint64_t seed, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return ts_mix(seed, bits);
}
