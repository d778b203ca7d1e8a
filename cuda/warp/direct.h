/* The usual access, whose lanes all lie in shared memory or in the allocation that its site reached
 * last. Half of a simple kernel's time goes here, so it is written in vector instructions, which a
 * compiler does not find for these reductions. reach.c does the same for every other access. */
#ifndef TS_WARP_DIRECT_H
#define TS_WARP_DIRECT_H

#include "warp/warp.h"

TS_INLINE void ts_note_use(ts_allocation_use *use, const ts_instruction *instruction, bool writes,
                           uint64_t first, uint64_t end) {
    use->lowest = use->end ? TS_MIN(use->lowest, first) : first;
    use->end = TS_MAX(use->end, end);
    use->is_written |= writes;
    if (writes && !ts_is_atomic(instruction))
        return;
    use->is_read = true;
    if (instruction->steers)
        use->steered_by = instruction;
}

#ifdef __AVX2__
#include <immintrin.h>

/* Leaves the result in every element. */
#define TS_FOLD(combine, vectors)                                                                  \
    __extension__({                                                                                \
        __m256i all =                                                                              \
            combine(combine((vectors)[0], (vectors)[1]), combine((vectors)[2], (vectors)[3]));     \
        all = combine(all, _mm256_permute2x128_si256(all, all, 1));                                \
        all = combine(all, _mm256_shuffle_epi32(all, 0x4E));                                       \
        combine(all, _mm256_shuffle_epi32(all, 0xB1));                                             \
    })

/* Lanes that are not enabled take the value of one that is. */
TS_INLINE void ts_read_enabled(const ts_warp *warp, const uint32_t *plane, __m256i *to) {
    TS_EACH_VECTOR(i)
        to[i] = ((const __m256i *)plane)[i];
    if (warp->lanes != UINT32_MAX)
        TS_EACH_VECTOR(i)
            to[i] = _mm256_blendv_epi8(_mm256_set1_epi32((int)plane[__builtin_ctz(warp->lanes)]),
                                       to[i], ((const __m256i *)&warp->enabled)[i]);
}

/* The enabled lanes' addresses are `offset` beyond the two planes at `base`. In shared memory only
 * the first counts. Returns false, with nothing done, for an access that is not so simple. */
TS_INLINE bool ts_reach_directly(ts_warp *warp, const ts_instruction *instruction,
                                 const uint32_t *base, int64_t offset, ts_address_space space,
                                 int bytes, bool writes, ts_reach *reach) {
    ts_cta *cta = warp->cta;
    __m256i lows[TS_VECTORS], highs[TS_VECTORS], faults = _mm256_setzero_si256();
    ts_read_enabled(warp, base, lows);
    __m256i lowest = TS_FOLD(_mm256_min_epu32, lows), highest = TS_FOLD(_mm256_max_epu32, lows);
    TS_EACH_VECTOR(i)
        faults |= ((__m256i *)&reach->offsets)[i] = _mm256_sub_epi32(lows[i], lowest);
    faults &= _mm256_set1_epi32(INT32_MIN | (bytes - 1));
    uint64_t first = (uint32_t)_mm256_cvtsi256_si32(lowest) + (uint64_t)offset,
             span = (uint32_t)_mm256_cvtsi256_si32(_mm256_sub_epi32(highest, lowest)) +
                    (uint64_t)bytes;
    if (first & (uint64_t)(bytes - 1))
        return false;
    if (space == TS_SPACE_SHARED) {
        first = (uint32_t)first;
        if (!_mm256_testz_si256(faults, faults) || first + span > cta->shared_bytes)
            return false;
        reach->base = cta->shared + first;
        reach->allocation = -1;
    } else {
        uint32_t high = base[TS_LANES + __builtin_ctz(warp->lanes)];
        ts_read_enabled(warp, base + TS_LANES, highs);
        TS_EACH_VECTOR(i)
            faults |= highs[i] ^ _mm256_set1_epi32((int)high);
        first += (uint64_t)high << 32;
        reach->allocation = cta->last_allocations[instruction->site];
        if (!_mm256_testz_si256(faults, faults) ||
            !ts_allocation_holds(&cta->run->memory->items[reach->allocation], first, span))
            return false;
        reach->base = ts_host_pointer(first);
        ts_note_use(&cta->uses[reach->allocation], instruction, writes, first, first + span);
    }
    reach->first = first;
    reach->lanes = warp->lanes;
    reach->bytes = bytes;
    reach->space = space ? space : TS_SPACE_GLOBAL;
    reach->is_uniform = span == (uint64_t)bytes;
    reach->writes = writes;
    if (cta->watcher)
        cta->watcher->on_access(cta->watcher, instruction, reach, warp->index, warp->clock);
    return true;
}

TS_INLINE void ts_gather_words(const ts_reach *reach, ts_plane *to) {
    TS_EACH_VECTOR(i)
        ((__m256i *)to)[i] = _mm256_i32gather_epi32((const int *)reach->base,
                                                    ((const __m256i *)&reach->offsets)[i], 1);
}
#else
#define ts_reach_directly(warp, instruction, base, offset, space, bytes, writes, reach)            \
    ((void)(base), (void)(bytes), (void)(writes), (void)(reach), false)

TS_INLINE void ts_gather_words(const ts_reach *reach, ts_plane *to) {
    TS_ALL_LANES(l)
        memcpy(&to->lane[l], reach->base + reach->offsets.lane[l], sizeof *to->lane);
}
#endif

/* Whether the instruction's `index`th source can be such an address. */
TS_INLINE bool ts_may_be_direct(const ts_instruction *instruction, int index,
                                ts_address_space space) {
    return space == TS_SPACE_SHARED || (space != TS_SPACE_LOCAL && space != TS_SPACE_CALL &&
                                        ts_source_of(instruction, index)->is_wide);
}

TS_INLINE bool ts_reach_source(ts_warp *warp, const ts_instruction *instruction, int index,
                               ts_address_space space, int bytes, bool writes, ts_reach *reach) {
    return ts_may_be_direct(instruction, index, space) &&
           ts_reach_directly(warp, instruction, ts_lanes_at(warp, ts_source_of(instruction, index)),
                             instruction->offsets[index], space, bytes, writes, reach);
}

#endif
