#include "arch/yaml.h"

#include "base/limits.h"
#include "base/names.h"
#include <string.h>
#include <yaml.h>

/* An anchored value is the run of settings that was read under its key. */
typedef struct {
    int first, end;
    size_t key_length;
} anchor;

typedef struct {
    ts_arena *arena;
    yaml_parser_t parser;
    yaml_event_t event;
    ts_where where;
    ts_settings *settings;
    ts_names positions, sections, anchor_names;
    anchor *anchors;
    int anchor_count, expanded;
} reader;

static tilesim_status advance(reader *in, tilesim_error **error) {
    yaml_event_delete(&in->event);
    if (yaml_parser_parse(&in->parser, &in->event)) {
        in->where.line = (int)in->event.start_mark.line + 1;
        return TILESIM_OK;
    }
    if (in->parser.error == YAML_MEMORY_ERROR || !in->parser.problem)
        return TS_NO_MEMORY();
    in->where.line = (int)in->parser.problem_mark.line + 1;
    return TS_BAD(in->where, "YAML syntax error: %s; check the brackets, and indent with spaces",
                  in->parser.problem);
}

static tilesim_status join(reader *in, const char *prefix, const char *leaf, const char **key,
                           tilesim_error **error) {
    size_t head = strlen(prefix), tail = strlen(leaf);
    if (head + tail > 150)
        return TS_BAD(in->where, "a key is over the limit of 150 bytes; shorten it");
    TS_NEED(*key = ts_strdup(in->arena,
                             ts_phrase_of("%s%s%s", prefix, head && tail ? "." : "", leaf).text));
    return TILESIM_OK;
}

static tilesim_status twice(const reader *in, const char *key, int first_line,
                            tilesim_error **error) {
    return TS_BAD(in->where, "duplicate key '%s', first given on line %d; keep one", key,
                  first_line);
}

static tilesim_status add(reader *in, ts_setting setting, tilesim_error **error) {
    if (++in->expanded > TS_MAX_YAML_VALUES)
        return TS_BAD(in->where, "over the limit of %d values with aliases expanded; use fewer",
                      TS_MAX_YAML_VALUES);
    int earlier = ts_names_find(&in->positions, setting.key);
    if (earlier >= 0) {
        ts_setting *old = &in->settings->items[earlier];
        if (!old->merged && !setting.merged)
            return twice(in, setting.key, old->where.line, error);
        if (!setting.merged)
            *old = setting;
        return TILESIM_OK;
    }
    TS_NEED(ts_names_put(&in->positions, in->arena, setting.key, in->settings->count));
    TS_PUSH(in->arena, in->settings->items, in->settings->count, setting);
    return TILESIM_OK;
}

static tilesim_status expand_alias(reader *in, const char *key, bool merged,
                                   tilesim_error **error) {
    const char *name = (const char *)in->event.data.alias.anchor;
    int index = ts_names_find(&in->anchor_names, name);
    if (index < 0)
        return TS_BAD(in->where, "the alias *%s has no finished anchor; define &%s above it", name,
                      name);
    anchor from = in->anchors[index];
    for (int i = from.first; i < from.end; i++) {
        ts_setting copy = in->settings->items[i];
        const char *leaf = copy.key + strnlen(copy.key, from.key_length);
        TS_TRY(join(in, key, leaf + (*leaf == '.'), &copy.key, error));
        copy.where = in->where;
        copy.merged = merged;
        TS_TRY(add(in, copy, error));
    }
    return TILESIM_OK;
}

static tilesim_status read_value(reader *in, const char *key, bool merged, int depth,
                                 tilesim_error **error);

static tilesim_status read_mapping(reader *in, const char *prefix, bool merged, int depth,
                                   tilesim_error **error) {
    for (;;) {
        TS_TRY(advance(in, error));
        if (in->event.type == YAML_MAPPING_END_EVENT)
            return TILESIM_OK;
        if (in->event.type != YAML_SCALAR_EVENT)
            return TS_BAD(in->where, "a key must be a plain word; write `key: value`");
        const char *leaf = (const char *)in->event.data.scalar.value, *key = prefix;
        bool merges = ts_equal(leaf, "<<");
        if (!merges)
            TS_TRY(join(in, prefix, leaf, &key, error));
        if (!merges && !merged) {
            int first_line = ts_names_find(&in->sections, key);
            if (first_line >= 0)
                return twice(in, key, first_line, error);
            TS_NEED(ts_names_put(&in->sections, in->arena, key, in->where.line));
        }
        TS_TRY(advance(in, error));
        TS_TRY(read_value(in, key, merged || merges, depth + 1, error));
    }
}

static tilesim_status read_sequence(reader *in, const char *prefix, bool merged, int depth,
                                    tilesim_error **error) {
    for (int item = 0;; item++) {
        TS_TRY(advance(in, error));
        if (in->event.type == YAML_SEQUENCE_END_EVENT)
            return TILESIM_OK;
        const char *key;
        TS_TRY(join(in, prefix, merged ? "" : ts_phrase_of("%d", item).text, &key, error));
        TS_TRY(read_value(in, key, merged, depth + 1, error));
    }
}

static tilesim_status read_value(reader *in, const char *key, bool merged, int depth,
                                 tilesim_error **error) {
    yaml_event_type_t type = in->event.type;
    if (depth > TS_MAX_YAML_DEPTH)
        return TS_BAD(in->where, "nested over the limit of %d deep; flatten it", TS_MAX_YAML_DEPTH);
    if (type == YAML_ALIAS_EVENT)
        return expand_alias(in, key, merged, error);
    const char *name =
        (const char *)(type == YAML_SCALAR_EVENT          ? in->event.data.scalar.anchor
                       : type == YAML_MAPPING_START_EVENT ? in->event.data.mapping_start.anchor
                                                          : in->event.data.sequence_start.anchor);
    if (name)
        TS_NEED(name = ts_strdup(in->arena, name));
    int first = in->settings->count;
    if (type == YAML_SCALAR_EVENT) {
        char *value;
        TS_NEED(value = ts_strdup(in->arena, (const char *)in->event.data.scalar.value));
        TS_TRY(add(in, (ts_setting){key, ts_trim(value), in->where, merged}, error));
    } else {
        TS_TRY((type == YAML_MAPPING_START_EVENT ? read_mapping : read_sequence)(in, key, merged,
                                                                                 depth, error));
    }
    if (name) {
        TS_NEED(ts_names_put(&in->anchor_names, in->arena, name, in->anchor_count));
        TS_PUSH(in->arena, in->anchors, in->anchor_count,
                (anchor){first, in->settings->count, strlen(key)});
    }
    return TILESIM_OK;
}

static tilesim_status read_stream(reader *in, tilesim_error **error) {
    for (;;) {
        TS_TRY(advance(in, error));
        if (in->event.type == YAML_STREAM_END_EVENT)
            return TILESIM_OK;
        if (in->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        TS_TRY(advance(in, error));
        if (in->event.type == YAML_SCALAR_EVENT && !in->event.data.scalar.length)
            continue;
        if (in->event.type == YAML_SCALAR_EVENT || in->settings->count)
            return TS_BAD(in->where, "expected one document of `key: value` lines; check the file");
        TS_TRY(read_value(in, "", false, 0, error));
    }
}

tilesim_status ts_yaml_read(ts_arena *arena, const ts_source *source, ts_settings *settings,
                            tilesim_error **error) {
    reader in = {.arena = arena, .where = {source->path, 0}, .settings = settings};
    *settings = (ts_settings){0};
    if (source->length > TS_MAX_YAML_BYTES)
        return TS_BAD(
            in.where,
            "the file is over the limit of 1 MiB for YAML; check that it is the right one");
    TS_NEED(yaml_parser_initialize(&in.parser));
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)source->text, source->length);
    tilesim_status status = read_stream(&in, error);
    yaml_event_delete(&in.event);
    yaml_parser_delete(&in.parser);
    return status;
}

const ts_setting *ts_settings_find(const ts_settings *settings, const char *key) {
    for (int i = 0; i < settings->count; i++)
        if (ts_equal(settings->items[i].key, key))
            return &settings->items[i];
    return NULL;
}
