/* From a warp's addresses to the host's memory, with every bound checked.
 *
 * Nearly always all lanes reach one memory, so their lowest and highest address settle it. Any
 * other access is taken apart into the lanes that do. */
#include "warp/direct.h"

/* A GPU maps memory in large pages, and gives shared memory a margin, so it misses an access that
 * is this near. */
enum { NEAR_GLOBAL_BYTES = 1 << 20, NEAR_SHARED_BYTES = 1 << 10, WIDEST_BYTES = 64 };

/* A stretch of one space. */
typedef struct {
    ts_address_space space;
    uint64_t first, bytes; /* in the addresses that the instruction has */
    char *host;
    int allocation;
} region;

void ts_find_addresses(const ts_warp *warp, const ts_instruction *instruction, int index,
                       ts_addresses *restrict addresses) {
    const ts_operand *operand = ts_source_of(instruction, index);
    const uint32_t *base = ts_lanes_at(warp, operand);
    uint32_t low = (uint32_t)instruction->offsets[index],
             high = (uint32_t)(instruction->offsets[index] >> 32);
    addresses->left = warp->lanes;
    addresses->space = instruction->space;
    TS_ALL_LANES(l)
        addresses->low.lane[l] = base[l] + low;
    if (operand->is_wide || operand->bank == TS_IN_SPECIALS)
        TS_ALL_LANES(l)
            addresses->high.lane[l] = base[TS_LANES + l] + high + (addresses->low.lane[l] < low);
    else
        addresses->high = (ts_plane){{0}};
}

static uint64_t address_of(const ts_addresses *addresses, uint32_t lane) {
    return (uint64_t)addresses->high.lane[lane] << 32 | addresses->low.lane[lane];
}

/* The one that the address is in, or else one near it. `hint` is an allocation to try first. */
TS_INLINE region region_of(const ts_warp *warp, ts_address_space space, uint64_t address,
                           int hint) {
    const ts_cta *cta = warp->cta;
    const ts_memory *memory = cta->run->memory;
    uint32_t window = (uint32_t)(address >> 32);
    uint64_t first = address >> 32 << 32;
    if (space == TS_SPACE_SHARED || (!space && window == TS_SHARED_WINDOW))
        return (region){TS_SPACE_SHARED, first, cta->shared_bytes, cta->shared, -1};
    if (space == TS_SPACE_LOCAL || space == TS_SPACE_CALL || (!space && window == TS_LOCAL_WINDOW))
        return (region){space ? space : TS_SPACE_LOCAL, first, cta->thread_local_bytes, warp->local,
                        -1};
    if (!ts_allocation_holds(&memory->items[hint], address, 1))
        hint = TS_MAX(ts_memory_before(memory, address), 0);
    const ts_allocation *found = &memory->items[hint];
    return (region){space ? space : TS_SPACE_GLOBAL, (uintptr_t)found->start, found->bytes,
                    found->start, hint};
}

TS_INLINE bool holds(const region *within, uint64_t address, uint64_t bytes) {
    return address - within->first < within->bytes &&
           bytes <= within->bytes - (address - within->first);
}

const char *ts_peek(const ts_warp *warp, uint32_t lane, uint64_t address, size_t *room_bytes) {
    region within = region_of(warp, TS_SPACE_GENERIC, address, 0);
    if (!holds(&within, address, 1))
        return NULL;
    *room_bytes = within.bytes - (address - within.first);
    return (within.space == TS_SPACE_LOCAL ? ts_local_of(warp, lane) : within.host) +
           (address - within.first);
}

static bool is_near(const ts_warp *warp, const region *within, uint64_t address) {
    const ts_memory *memory = warp->cta->run->memory;
    if (within->allocation < 0)
        return within->space == TS_SPACE_SHARED &&
               (uint32_t)(address + NEAR_SHARED_BYTES) < within->bytes + 2 * NEAR_SHARED_BYTES;
    int last = ts_memory_before(memory, address + NEAR_GLOBAL_BYTES);
    return last >= 0 &&
           (uintptr_t)memory->items[last].start + memory->items[last].bytes + NEAR_GLOBAL_BYTES >
               address;
}

/* Of a lane that is out of bounds or misaligned. Returns whether the CTA goes on. */
static bool drop(ts_warp *warp, const ts_instruction *instruction, ts_addresses *addresses,
                 const region *within, uint32_t lane, ts_reach *reach) {
    static _Thread_local _Alignas(WIDEST_BYTES) char nowhere[WIDEST_BYTES];
    uint64_t address = address_of(addresses, lane);
    ts_cta_fault fault = {.kind = holds(within, address, (uint64_t)addresses->bytes) ? TS_MISALIGNED
                                  : !is_near(warp, within, address) ? TS_WILD_ACCESS
                                  : addresses->writes               ? TS_STRAY_STORE
                                                                    : TS_STRAY_LOAD,
                          .instruction = instruction,
                          .space = within->space,
                          .address = address,
                          .bytes = addresses->bytes,
                          .writes = addresses->writes};
    ts_raise(warp, lane, fault);
    memset(nowhere, 0, sizeof nowhere);
    *reach = (ts_reach){.base = nowhere, .lanes = 1U << lane, .bytes = addresses->bytes};
    addresses->left &= ~reach->lanes;
    return fault.kind < TS_WILD_ACCESS;
}

/* The lanes that may go with `lane`, which are none if it is at fault itself. */
static uint32_t lanes_beside(const ts_addresses *addresses, const region *within, uint32_t lane) {
    uint32_t lanes = 0;
    TS_EACH_LANE(other, addresses->left)
        if (address_of(addresses, other) >> 31 == address_of(addresses, lane) >> 31 &&
            holds(within, address_of(addresses, other), (uint64_t)addresses->bytes) &&
            !(addresses->low.lane[other] & (uint32_t)(addresses->bytes - 1)))
            lanes |= 1U << other;
    return lanes >> lane & 1 ? lanes : 0;
}

/* Fills in `reach` if these lanes, of which `lane` is one, all lie within the region. */
TS_INLINE bool try_lanes(ts_warp *warp, const ts_instruction *instruction,
                         const ts_addresses *restrict addresses, const region *within,
                         uint32_t lanes, uint32_t lane, ts_reach *restrict reach) {
    uint32_t own_low = addresses->low.lane[lane], own_high = addresses->high.lane[lane],
             lowest = UINT32_MAX, highest = 0, faults = 0,
             misalignment = (uint32_t)addresses->bytes - 1;
    TS_ALL_LANES(l) {
        uint32_t is_on = lanes & ts_lane_bits.lane[l] ? UINT32_MAX : 0,
                 low = own_low ^ ((addresses->low.lane[l] ^ own_low) & is_on);
        reach->offsets.lane[l] = low;
        lowest = TS_MIN(lowest, low);
        highest = TS_MAX(highest, low);
        faults |= ((addresses->high.lane[l] ^ own_high) & is_on) | (low & misalignment);
    }
    uint64_t first = (uint64_t)own_high << 32 | lowest,
             span = (uint64_t)(highest - lowest) + (uint64_t)addresses->bytes;
    if (faults || span > INT32_MAX || !holds(within, first, span))
        return false;
    TS_ALL_LANES(l)
        reach->offsets.lane[l] -= lowest;
    reach->base = within->host + (first - within->first);
    reach->first = within->allocation < 0 ? lowest : first;
    reach->lanes = lanes;
    reach->bytes = addresses->bytes;
    reach->space = within->space;
    reach->allocation = within->allocation;
    reach->is_uniform = lowest == highest;
    reach->writes = addresses->writes;
    if (within->allocation >= 0)
        ts_note_use(&warp->cta->uses[within->allocation], instruction, addresses->writes, first,
                    first + span);
    return true;
}

__attribute__((noinline)) static bool take_apart(ts_warp *warp, const ts_instruction *instruction,
                                                 ts_addresses *addresses, region within,
                                                 uint32_t lane, ts_reach *reach) {
    uint32_t lanes = lanes_beside(addresses, &within, lane);
    return (lanes && (try_lanes(warp, instruction, addresses, &within, lanes, lane, reach) ||
                      try_lanes(warp, instruction, addresses, &within, 1U << lane, lane, reach))) ||
           drop(warp, instruction, addresses, &within, lane, reach);
}

bool ts_next_reach(ts_warp *warp, const ts_instruction *instruction, ts_addresses *addresses,
                   ts_reach *reach) {
    if (!addresses->left)
        return false;
    ts_cta *cta = warp->cta;
    uint32_t lane = (uint32_t)__builtin_ctz(addresses->left);
    int *hint = &cta->last_allocations[instruction->site];
    region within = region_of(warp, addresses->space, address_of(addresses, lane), *hint);
    if (within.allocation >= 0)
        *hint = within.allocation;
    if (!try_lanes(warp, instruction, addresses, &within, addresses->left, lane, reach) &&
        !take_apart(warp, instruction, addresses, within, lane, reach))
        return false;
    addresses->left &= ~reach->lanes;
    if (cta->watcher && reach->space && reach->space != TS_SPACE_CALL)
        cta->watcher->on_access(cta->watcher, instruction, reach, warp->index, warp->clock);
    if (reach->space == TS_SPACE_LOCAL || reach->space == TS_SPACE_CALL) {
        TS_ALL_LANES(l)
            reach->offsets.lane[l] += (uint32_t)l * cta->thread_local_bytes;
        reach->is_uniform = false;
    }
    return true;
}
