#include "model/l2.h"

#include <string.h>

enum { MOST_LINES = 1 << 18, SECTOR_BYTES = 32, SEEN_BITS = 23 };

tilesim_status ts_l2_init(ts_l2 *l2, const ts_machine *machine, const ts_kernel *kernel,
                          double accesses, bool sampled, tilesim_error **error) {
    ts_blocking *blockings;
    TS_TRY(ts_choose_blocks(kernel, &blockings, error));
    l2->blockings = blockings;
    l2->capacity_bytes = machine->value[TS_KEY_L2_SIZE];
    l2->far_share = 1 - 1 / machine->value[TS_KEY_L2_PARTITIONS];
    l2->next_anonymous_key = -1;
    double blocks = 0, smallest_bytes = l2->capacity_bytes;
    for (int i = 0; i < kernel->tensor_count; i++) {
        blocks += (double)blockings[i].blocks;
        if (blockings[i].blocks)
            smallest_bytes = TS_MIN(smallest_bytes, ts_tensor_bytes(&kernel->tensors[i]) /
                                                        (double)blockings[i].blocks);
    }
    for (const ts_node *node = kernel->nodes; node < TS_END(kernel->nodes, kernel->node_count);
         node++)
        if (node->access && node->access->tensor < 0) {
            blocks += accesses;
            smallest_bytes =
                TS_MIN(smallest_bytes,
                       ts_bytes_of(node->dtype, (double)node->rows * (double)node->columns));
        }
    /* Twice what fits, since a block at an edge or under a mask is smaller than the rest. */
    double lines =
        TS_MIN(blocks, 2 * l2->capacity_bytes / TS_MAX(smallest_bytes, SECTOR_BYTES) + 64);
    l2->line_limit = (int32_t)TS_MIN(lines, MOST_LINES) + 2;
    int bits = 1;
    while (1 << bits < l2->line_limit)
        bits++;
    l2->bucket_shift = 64 - bits;
    TS_NEW(kernel->arena, l2->lines, l2->line_limit + 1);
    TS_NEW(kernel->arena, l2->buckets, 1 << bits);
    if (sampled)
        TS_NEW(kernel->arena, l2->seen, 1 << (SEEN_BITS - 3));
    for (int i = 0; i < l2->remnants.count; i++)
        l2->used_bytes += l2->remnants.items[i].room_bytes;
    return TILESIM_OK;
}

static uint64_t scatter(int64_t key) {
    return (uint64_t)key * UINT64_C(0x9E3779B97F4A7C15);
}

static void unlink_line(ts_line *lines, const ts_line *line) {
    lines[line->older].newer = line->newer;
    lines[line->newer].older = line->older;
}

static void link_newest(ts_line *lines, int32_t index) {
    lines[index].older = lines[0].older;
    lines[index].newer = 0;
    lines[lines[0].older].newer = index;
    lines[0].older = index;
}

static void evict_line(ts_l2 *l2, ts_l2_access *access) {
    int32_t index = l2->lines[0].newer;
    ts_line *line = &l2->lines[index];
    int32_t *link = &l2->buckets[scatter(line->key) >> l2->bucket_shift];
    while (*link != index)
        link = &l2->lines[*link].chain;
    *link = line->chain;
    unlink_line(l2->lines, line);
    l2->used_bytes -= line->room_bytes;
    access->written_back_bytes += line->dirty_bytes;
    line->chain = l2->free_line;
    l2->free_line = index;
}

/* Takes up to `bytes` of room from a remnant, and returns the dirty bytes that go with them. */
static double shrink(ts_remnant *remnant, double bytes) {
    double part = bytes < remnant->room_bytes ? bytes / remnant->room_bytes : 1,
           dirty = remnant->dirty_bytes * part;
    remnant->room_bytes *= 1 - part;
    remnant->dirty_bytes -= dirty;
    return dirty;
}

static void make_room(ts_l2 *l2, ts_l2_access *access) {
    while (l2->used_bytes > l2->capacity_bytes && l2->first_remnant < l2->remnants.count) {
        ts_remnant *oldest = &l2->remnants.items[l2->first_remnant];
        double before = oldest->room_bytes;
        access->written_back_bytes += shrink(oldest, l2->used_bytes - l2->capacity_bytes + 1);
        l2->used_bytes -= before - oldest->room_bytes;
        oldest->share = before > 0 ? oldest->share * oldest->room_bytes / before : 0;
        l2->first_remnant += oldest->room_bytes <= 0;
    }
    while (l2->used_bytes > l2->capacity_bytes && l2->lines[0].newer)
        evict_line(l2, access);
}

/* A block's first touch in this kernel may find it among what earlier launches left. */
static void adopt_remnant(ts_l2 *l2, ts_line *line, double block_bytes) {
    const ts_blocking *blocking = &l2->blockings[line->tensor];
    for (ts_remnant *remnant = &l2->remnants.items[l2->first_remnant];
         remnant < l2->remnants.items + l2->remnants.count; remnant++) {
        if (remnant->tensor != line->tensor || remnant->room_bytes <= 0 ||
            (double)(line->key - blocking->first_key) + 0.5 <
                (1 - remnant->share) * (double)blocking->blocks)
            continue;
        double before = remnant->room_bytes;
        line->dirty_bytes = shrink(remnant, block_bytes * remnant->copies);
        line->filled_bytes = block_bytes;
        l2->used_bytes -= before - remnant->room_bytes;
        return;
    }
}

static int32_t add_line(ts_l2 *l2, int64_t key, ts_l2_access *access) {
    if (!l2->free_line && l2->line_count == l2->line_limit)
        evict_line(l2, access);
    int32_t index = l2->free_line ? l2->free_line : ++l2->line_count;
    int32_t *bucket = &l2->buckets[scatter(key) >> l2->bucket_shift];
    l2->free_line = l2->free_line ? l2->lines[index].chain : 0;
    l2->lines[index] = (ts_line){
        .key = key, .chain = *bucket, .tensor = access->tensor, .age_bytes = l2->age_bytes};
    *bucket = index;
    return index;
}

static bool mark_seen(ts_l2 *l2, int64_t key) {
    uint64_t bit = scatter(key) >> (64 - SEEN_BITS);
    bool first = !(l2->seen[bit / 8] >> bit % 8 & 1);
    l2->seen[bit / 8] |= (uint8_t)(1 << bit % 8);
    return first;
}

/* Counts a block towards L2's age once per loop, and drops it if a full run would have. */
static void age_line(ts_l2 *l2, ts_line *line, double bytes, ts_l2_access *access) {
    if (line->touched_at < access->entered_at) {
        if (l2->age_bytes - line->age_bytes > l2->capacity_bytes) {
            access->written_back_bytes += line->dirty_bytes;
            line->filled_bytes = line->dirty_bytes = 0;
        }
        line->partitions = 0;
    }
    if (!(line->partitions & access->partition))
        l2->age_bytes +=
            access->weight * bytes * (!line->partitions + access->reads * l2->far_share);
    line->age_bytes = l2->age_bytes;
    line->touched_at = access->now;
}

/* A line has a home in one partition, and a copy in each other one that reads it. */
static double copies_of(const ts_l2 *l2, const ts_line *line) {
    return 1 + __builtin_popcount(line->partitions) * l2->far_share;
}

static void touch_block(ts_l2 *l2, int64_t key, double bytes, double block_bytes, uint32_t corner,
                        ts_l2_access *access) {
    ts_line *lines = l2->lines;
    int32_t index = l2->buckets[scatter(key) >> l2->bucket_shift];
    while (index && lines[index].key != key)
        index = lines[index].chain;
    bool first = false;
    if (index) {
        unlink_line(lines, &lines[index]);
    } else {
        index = add_line(l2, key, access);
        first = key < 0 || (l2->seen && mark_seen(l2, key));
        if (l2->first_remnant < l2->remnants.count && key >= 0)
            adopt_remnant(l2, &lines[index], block_bytes);
    }
    link_newest(lines, index);
    ts_line *line = &lines[index];
    if (access->entered_at)
        age_line(l2, line, bytes, access);
    access->merged_until = TS_MAX(access->merged_until, line->ready_at);
    if (access->writes && line->dirty_bytes < block_bytes) {
        double more = corner == line->corner ? bytes - line->dirty_bytes
                                             : TS_MIN(bytes, block_bytes - line->dirty_bytes);
        line->dirty_bytes += TS_MAX(more, 0);
        access->dirtied_bytes += TS_MAX(more, 0);
    }
    if (line->filled_bytes >= block_bytes && line->room_bytes &&
        (!access->reads || (line->partitions & access->partition)))
        return;
    /* Of a block that is partly there, the same corner again is a hit and another is new. */
    double absent = corner == line->corner ? bytes - line->filled_bytes
                                           : TS_MIN(bytes, block_bytes - line->filled_bytes);
    if (absent > 0) {
        first |= line->filled_bytes > 0;
        line->filled_bytes += absent;
        line->corner = corner;
        if (access->reads) {
            access->missed_bytes += absent;
            access->first_missed_bytes += first ? absent : 0;
            if (access->fills < TS_COUNT(access->filled_lines))
                access->filled_lines[access->fills++] = index;
        }
    }
    line->partitions |= access->reads ? access->partition : 0;
    double room_bytes = TS_MAX(line->filled_bytes, SECTOR_BYTES) * copies_of(l2, line);
    l2->used_bytes += room_bytes - line->room_bytes;
    line->room_bytes = room_bytes;
    if (l2->used_bytes > l2->capacity_bytes)
        make_room(l2, access);
}

void ts_l2_touch(ts_l2 *l2, const ts_tensor *tensor, const ts_window *window,
                 ts_l2_access *access) {
    const ts_blocking *blocking = &l2->blockings[access->tensor];
    double element_bytes = ts_bytes_of(tensor->dtype, 1);
    int64_t index[TS_MAX_RANK] = {0}, left = window->elements;
    ts_first_block(tensor, blocking, window, index);
    do {
        ts_piece piece = ts_piece_at(tensor, blocking, window, index);
        touch_block(l2, piece.key, (double)piece.elements * element_bytes,
                    (double)piece.block_elements * element_bytes, piece.corner, access);
        left -= piece.elements;
    } while (left && ts_next_block(tensor, blocking, window, index));
}

void ts_l2_pass_through(ts_l2 *l2, double bytes, ts_l2_access *access) {
    touch_block(l2, l2->next_anonymous_key--, bytes, bytes, 0, access);
}

void ts_remnants_push(ts_remnants *remnants, ts_remnant remnant, double capacity_bytes) {
    ts_remnant *items = remnants->items;
    if (remnant.room_bytes <= 0)
        return;
    if (remnants->count == TS_MAX_REMNANTS) {
        items[1] = (ts_remnant){.room_bytes = items[0].room_bytes + items[1].room_bytes,
                                .dirty_bytes = items[0].dirty_bytes + items[1].dirty_bytes,
                                .tensor = -1};
        memmove(items, items + 1, (size_t)--remnants->count * sizeof *items);
    }
    items[remnants->count++] = remnant;
    int kept = remnants->count;
    for (; kept > 0 && capacity_bytes > 0; capacity_bytes -= items[kept].room_bytes) {
        ts_remnant *next = &items[--kept];
        if (next->room_bytes > capacity_bytes) {
            next->share *= capacity_bytes / next->room_bytes;
            shrink(next, next->room_bytes - capacity_bytes);
            break;
        }
    }
    remnants->count -= kept;
    memmove(items, items + kept, (size_t)remnants->count * sizeof *items);
}

tilesim_status ts_l2_summarise(const ts_l2 *l2, const ts_kernel *kernel, ts_remnants *remnants,
                               tilesim_error **error) {
    ts_remnant *held; /* entry 0 is for memory of no tensor */
    int *newest_first, count = 0;
    TS_NEW(kernel->arena, held, kernel->tensor_count + 1);
    TS_NEW(kernel->arena, newest_first, kernel->tensor_count + 1);
    for (int32_t index = l2->lines[0].older; index; index = l2->lines[index].older) {
        const ts_line *line = &l2->lines[index];
        ts_remnant *remnant = &held[line->tensor + 1];
        if (l2->age_bytes - line->age_bytes > l2->capacity_bytes)
            break;
        if (!remnant->room_bytes)
            newest_first[count++] = line->tensor + 1;
        remnant->tensor = line->tensor;
        remnant->room_bytes += line->room_bytes;
        remnant->dirty_bytes += line->dirty_bytes;
        remnant->share +=
            line->tensor < 0 ? 0
                             : line->filled_bytes / ts_tensor_bytes(&kernel->tensors[line->tensor]);
    }
    for (int t = 0; t < kernel->tensor_count; t++)
        if (held[t + 1].share > 0)
            held[t + 1].copies =
                held[t + 1].room_bytes / (held[t + 1].share * ts_tensor_bytes(&kernel->tensors[t]));
    remnants->count = 0;
    for (int i = l2->first_remnant; i < l2->remnants.count && l2->age_bytes <= l2->capacity_bytes;
         i++) {
        ts_remnant old = l2->remnants.items[i];
        if (old.tensor >= 0 && held[old.tensor + 1].room_bytes) {
            held[old.tensor + 1].dirty_bytes += old.dirty_bytes;
            continue;
        }
        ts_remnants_push(remnants, old, l2->capacity_bytes);
    }
    while (count--)
        ts_remnants_push(remnants, held[newest_first[count]], l2->capacity_bytes + 1);
    return TILESIM_OK;
}
