/* How much of an allocation a launch reads, or writes: the union of its sites' ranges. Those are of
 * the watched CTAs, so a short gap, between two or at either end, is taken to be filled by others.
 */
#include "profile/watch.h"

#include <stdlib.h>

enum { PAIR_BYTES = 2 * TS_SECTOR, SHORT_GAP_PARTS = 8 };

static int by_start(const void *left, const void *right) {
    uint64_t a = (*(ts_site *const *)left)->lowest, b = (*(ts_site *const *)right)->lowest;
    return (a > b) - (a < b);
}

double ts_range_bytes(const ts_profile *profile, ts_site **sites, int count) {
    const ts_allocation_use *use = &profile->uses[sites[0]->allocation];
    const ts_allocation *whole = &profile->run->memory->items[sites[0]->allocation];
    uint64_t at = use->lowest & -(uint64_t)PAIR_BYTES, longest = 0, bytes = 0;
    if (profile->misses_last)
        return (double)((uintptr_t)whole->start + whole->bytes - at);
    qsort(sites, (size_t)count, sizeof(ts_site *), by_start);
    for (int i = 0; i < count; i++)
        longest = TS_MAX(longest, sites[i]->end - sites[i]->lowest);
    for (int i = 0; i <= count; i++) {
        uint64_t lowest = (i < count ? sites[i]->lowest : use->end) & -(uint64_t)PAIR_BYTES,
                 end = ((i < count ? sites[i]->end : use->end) + PAIR_BYTES - 1) &
                       -(uint64_t)PAIR_BYTES;
        if (lowest > at + longest / SHORT_GAP_PARTS)
            at = lowest;
        bytes += end > at ? end - at : 0;
        at = TS_MAX(at, end);
    }
    return (double)bytes;
}
