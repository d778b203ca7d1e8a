#include "model/cache.h"

#include <string.h>

enum { MOST_LINES = 1 << 18, SECTOR_BYTES = 32 };

ts_cache ts_cache_make(double capacity_bytes, int partitions, const ts_contents *earlier) {
    ts_cache cache = {.capacity_bytes = capacity_bytes,
                      .far_share = 1 - 1.0 / partitions,
                      .next_anonymous_key = -1};
    for (int i = 0; earlier && i < earlier->count; i++) {
        cache.earlier.items[cache.earlier.count++] = earlier->items[i];
        cache.used_bytes += earlier->items[i].room_bytes;
    }
    return cache;
}

static bool cut_alike(const ts_view *a, const ts_view *b) {
    size_t bytes = (size_t)a->tensor->rank * sizeof(int64_t);
    return a->tensor->rank == b->tensor->rank && a->bytes == b->bytes &&
           !memcmp(a->tensor->shape, b->tensor->shape, bytes) &&
           !memcmp(a->blocking.extent, b->blocking.extent, bytes);
}

static tilesim_status add_view(ts_cache *cache, ts_arena *arena, ts_view view,
                               tilesim_error **error) {
    view.blocking.first_key = cache->key_count;
    for (int i = cache->view_count - 1; i >= 0 && view.blocking.blocks; i--)
        if (cache->views[i].memory == view.memory && cut_alike(&cache->views[i], &view)) {
            view.blocking.first_key = cache->views[i].blocking.first_key;
            break;
        }
    if (view.blocking.first_key == cache->key_count &&
        (cache->key_count += view.blocking.blocks) > INT64_C(1) << 62)
        return TS_BAD(TS_NOWHERE, "overflow: the tensors have over 2^62 tiles; use smaller sizes");
    TS_PUSH(arena, cache->views, cache->view_count, view);
    return TILESIM_OK;
}

tilesim_status ts_cache_add_view(ts_cache *cache, ts_arena *arena, ts_view view,
                                 tilesim_error **error) {
    cache->wanted_lines += (double)view.blocking.blocks;
    return add_view(cache, arena, view, error);
}

tilesim_status ts_cache_add_kernel(ts_cache *cache, ts_arena *arena, const ts_kernel *kernel,
                                   const int *memories, const ts_blocking *blockings,
                                   double anonymous_accesses, tilesim_error **error) {
    double blocks = 0, smallest_bytes = cache->capacity_bytes;
    for (int i = 0; i < kernel->tensor_count; i++) {
        ts_view view = {memories[i], &kernel->tensors[i], blockings[i],
                        ts_tensor_bytes(&kernel->tensors[i])};
        TS_TRY(add_view(cache, arena, view, error));
        blocks += (double)view.blocking.blocks;
        if (view.blocking.blocks)
            smallest_bytes = TS_MIN(smallest_bytes, view.bytes / (double)view.blocking.blocks);
    }
    for (const ts_node *node = kernel->nodes; node < TS_END(kernel->nodes, kernel->node_count);
         node++)
        if (node->access && node->access->tensor < 0) {
            blocks += anonymous_accesses;
            smallest_bytes =
                TS_MIN(smallest_bytes,
                       ts_bytes_of(node->dtype, (double)node->rows * (double)node->columns));
        }
    /* Twice what fits, since a block at an edge or under a mask is smaller than the rest. */
    cache->wanted_lines +=
        TS_MIN(blocks, 2 * cache->capacity_bytes / TS_MAX(smallest_bytes, SECTOR_BYTES) + 64);
    return TILESIM_OK;
}

tilesim_status ts_cache_open(ts_cache *cache, ts_arena *arena, tilesim_error **error) {
    cache->line_limit = (int32_t)TS_MIN(cache->wanted_lines, MOST_LINES) + 2;
    int bits = 1;
    while (1 << bits < cache->line_limit)
        bits++;
    cache->bucket_shift = 64 - bits;
    TS_NEED(cache->lines = ts_reserve(arena, (size_t)cache->line_limit + 1, sizeof *cache->lines));
    cache->lines[0] = (ts_line){0};
    TS_NEW(arena, cache->buckets, 1 << bits);
    return TILESIM_OK;
}

static int32_t *bucket_of(const ts_cache *cache, int64_t key) {
    return &cache->buckets[(uint64_t)key * UINT64_C(0x9E3779B97F4A7C15) >> cache->bucket_shift];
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

static void remove_line(ts_cache *cache, int32_t index) {
    ts_line *line = &cache->lines[index];
    int32_t *link = bucket_of(cache, line->key);
    while (*link != index)
        link = &cache->lines[*link].chain;
    *link = line->chain;
    unlink_line(cache->lines, line);
    line->chain = cache->free_line;
    cache->free_line = index;
}

static void evict_line(ts_cache *cache, ts_cache_access *access) {
    int32_t index = cache->lines[0].newer;
    cache->used_bytes -= cache->lines[index].room_bytes;
    access->written_back_bytes += cache->lines[index].dirty_bytes;
    remove_line(cache, index);
}

static void make_room(ts_cache *cache, ts_cache_access *access) {
    ts_cached_tensor *oldest = cache->earlier.items;
    while (cache->used_bytes > cache->capacity_bytes && cache->earlier.count) {
        double before = oldest->room_bytes;
        access->written_back_bytes +=
            ts_cached_tensor_shrink(oldest, cache->used_bytes - cache->capacity_bytes + 1);
        cache->used_bytes -= before - oldest->room_bytes;
        oldest->share = before > 0 ? oldest->share * oldest->room_bytes / before : 0;
        if (oldest->room_bytes <= 0)
            memmove(oldest, oldest + 1, (size_t)--cache->earlier.count * sizeof *oldest);
    }
    while (cache->used_bytes > cache->capacity_bytes && cache->lines[0].newer)
        evict_line(cache, access);
}

/* A block's first touch may find it among what earlier launches left. */
static void adopt(ts_cache *cache, ts_line *line, double block_bytes) {
    const ts_view *view = &cache->views[line->view];
    for (ts_cached_tensor *held = cache->earlier.items;
         held < cache->earlier.items + cache->earlier.count; held++) {
        if (held->memory != view->memory || held->room_bytes <= 0 ||
            (double)(line->key - view->blocking.first_key) + 0.5 <
                (1 - held->share) * (double)view->blocking.blocks)
            continue;
        double before = held->room_bytes;
        line->dirty_bytes = ts_cached_tensor_shrink(held, block_bytes * held->copies);
        line->filled_bytes = block_bytes;
        cache->used_bytes -= before - held->room_bytes;
        return;
    }
}

static int32_t add_line(ts_cache *cache, int64_t key, ts_cache_access *access) {
    if (!cache->free_line && cache->line_count == cache->line_limit)
        evict_line(cache, access);
    int32_t index = cache->free_line ? cache->free_line : ++cache->line_count;
    int32_t *bucket = bucket_of(cache, key);
    cache->free_line = cache->free_line ? cache->lines[index].chain : 0;
    cache->lines[index] = (ts_line){.key = key, .chain = *bucket, .view = access->view};
    *bucket = index;
    return index;
}

/* A line has a home in one partition, and a copy in each other one that reads it. */
static double copies_of(const ts_cache *cache, const ts_line *line) {
    int readers = 0;
    for (uint32_t left = line->partitions; left; left &= left - 1)
        readers++;
    return 1 + readers * cache->far_share;
}

static void touch_block(ts_cache *cache, int64_t key, double bytes, double block_bytes,
                        uint32_t corner, ts_cache_access *access) {
    ts_line *lines = cache->lines;
    int32_t index = *bucket_of(cache, key);
    while (index && lines[index].key != key)
        index = lines[index].chain;
    if (index) {
        unlink_line(lines, &lines[index]);
    } else {
        index = add_line(cache, key, access);
        if (cache->earlier.count && key >= 0)
            adopt(cache, &lines[index], block_bytes);
        access->new_bytes += lines[index].filled_bytes;
    }
    link_newest(lines, index);
    ts_line *line = &lines[index];
    access->merged_until = TS_MAX(access->merged_until, line->ready_at);
    if (access->writes && line->dirty_bytes < block_bytes) {
        double more = corner == line->corner ? bytes - line->dirty_bytes
                                             : TS_MIN(bytes, block_bytes - line->dirty_bytes);
        line->dirty_bytes += TS_MAX(more, 0);
        access->dirtied_bytes += TS_MAX(more, 0);
    }
    if (line->filled_bytes >= block_bytes && line->room_bytes &&
        (!access->reads || !(access->partitions & ~line->partitions)))
        return;
    /* Of a block that is partly there, the same corner again is a hit and another is new. */
    double absent = corner == line->corner ? bytes - line->filled_bytes
                                           : TS_MIN(bytes, block_bytes - line->filled_bytes);
    if (absent > 0) {
        line->filled_bytes += absent;
        line->corner = corner;
        access->new_bytes += absent;
        if (access->reads) {
            access->missed_bytes += absent;
            if (access->fills < TS_COUNT(access->filled_lines))
                access->filled_lines[access->fills++] = index;
        }
    }
    line->partitions |= access->reads ? access->partitions : 0;
    double room_bytes = TS_MAX(line->filled_bytes, SECTOR_BYTES) * copies_of(cache, line);
    cache->used_bytes += room_bytes - line->room_bytes;
    line->room_bytes = room_bytes;
    if (cache->used_bytes > cache->capacity_bytes)
        make_room(cache, access);
}

void ts_cache_touch(ts_cache *cache, const ts_window *window, ts_cache_access *access) {
    const ts_tensor *tensor = cache->views[access->view].tensor;
    const ts_blocking *blocking = &cache->views[access->view].blocking;
    double element_bytes = ts_bytes_of(tensor->dtype, 1);
    int64_t index[TS_MAX_RANK] = {0}, left = window->elements;
    ts_first_block(tensor, blocking, window, index);
    do {
        ts_piece piece = ts_piece_at(tensor, blocking, window, index);
        touch_block(cache, piece.key, (double)piece.elements * element_bytes,
                    (double)piece.block_elements * element_bytes, piece.corner, access);
        left -= piece.elements;
    } while (left && ts_next_block(tensor, blocking, window, index));
}

void ts_cache_pass_through(ts_cache *cache, double bytes, ts_cache_access *access) {
    touch_block(cache, cache->next_anonymous_key--, bytes, bytes, 0, access);
}

static void add_to(ts_cached_tensor *held, const ts_cache *cache, const ts_line *line) {
    held->room_bytes += line->room_bytes;
    held->dirty_bytes += line->dirty_bytes;
    if (line->view < 0)
        return;
    held->share += line->filled_bytes / cache->views[line->view].bytes;
    held->copies =
        held->share > 0 ? held->room_bytes / (held->share * cache->views[line->view].bytes) : 0;
}

static double block_bytes_of(const ts_view *view, int64_t block) {
    double elements = 1;
    for (int i = view->tensor->rank; i-- > 0; block /= view->blocking.count[i])
        elements *= (double)ts_clip(block % view->blocking.count[i] * view->blocking.extent[i],
                                    view->blocking.extent[i], view->tensor->shape[i]);
    return ts_bytes_of(view->tensor->dtype, elements);
}

double ts_cache_hand_over(ts_cache *cache, int view) {
    const ts_view *own = &cache->views[view];
    ts_cached_tensor held = {.memory = own->memory};
    for (int32_t index = cache->lines[0].newer, next; index && own->blocking.blocks; index = next) {
        const ts_line *line = &cache->lines[index];
        next = line->newer;
        if (line->view < 0 || cache->views[line->view].memory != own->memory ||
            cache->views[line->view].blocking.first_key == own->blocking.first_key)
            continue;
        add_to(&held, cache, line);
        remove_line(cache, index);
    }
    cache->used_bytes -= held.room_bytes;
    /* As between launches, what is there is taken to be the tensor's last part. */
    ts_cache_access access = {.view = view};
    int64_t blocks = own->blocking.blocks,
            kept = (int64_t)TS_MIN(TS_MIN(held.share, 1) * (double)blocks + 0.5, cache->line_limit);
    for (int64_t block = blocks - kept; block < blocks; block++) {
        double bytes = block_bytes_of(own, block),
               dirty_bytes = held.dirty_bytes / (double)(blocks - block);
        touch_block(cache, own->blocking.first_key + block, bytes, bytes, 0, &access);
        if (!cache->lines[0].older)
            continue;
        cache->lines[cache->lines[0].older].dirty_bytes += dirty_bytes;
        held.dirty_bytes -= dirty_bytes;
    }
    return access.written_back_bytes + held.dirty_bytes;
}

tilesim_status ts_cache_summarise(const ts_cache *cache, ts_arena *arena, ts_contents *contents,
                                  tilesim_error **error) {
    ts_cached_tensor *held; /* by memory, from TS_FOREIGN */
    int *newest_first, count = 0, memories = 0;
    for (int i = 0; i < cache->view_count; i++)
        memories = TS_MAX(memories, cache->views[i].memory + 1);
    TS_NEW(arena, held, memories - TS_FOREIGN);
    TS_NEW(arena, newest_first, memories - TS_FOREIGN);
    held -= TS_FOREIGN;
    for (int32_t index = cache->lines[0].older; index; index = cache->lines[index].older) {
        const ts_line *line = &cache->lines[index];
        int memory = line->view < 0 ? TS_FOREIGN : cache->views[line->view].memory;
        if (!held[memory].room_bytes)
            newest_first[count++] = held[memory].memory = memory;
        add_to(&held[memory], cache, line);
    }
    for (const ts_cached_tensor *old = cache->earlier.items;
         old < cache->earlier.items + cache->earlier.count; old++)
        if (old->memory != TS_FOREIGN && held[old->memory].room_bytes)
            held[old->memory].dirty_bytes += old->dirty_bytes;
    contents->count = 0;
    while (count--)
        ts_contents_push(contents, held[newest_first[count]], cache->capacity_bytes + 1);
    return TILESIM_OK;
}

double ts_cache_dirty_bytes(const ts_cache *cache) {
    double bytes = ts_contents_dirty_bytes(&cache->earlier);
    for (int32_t index = cache->lines[0].older; index; index = cache->lines[index].older)
        bytes += cache->lines[index].dirty_bytes;
    return bytes;
}
