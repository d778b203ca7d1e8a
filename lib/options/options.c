#include "options/options.h"

#include "base/names.h"
#include "base/quantity.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct option_info {
    const char *name;
    enum { FLAG, NUMBER, WHOLE, WORD, TEXT } kind;
    double least, most;
    const char *words[6];
} known[TS_OPTIONS] = {
#define OPTION(identifier, name, kind, least, most, ...) {name, kind, least, most, {__VA_ARGS__}},
#include "options/options.def"
#undef OPTION
};

const tilesim_options *ts_options_or_defaults(const tilesim_options *options) {
    static const tilesim_options defaults;
    return options ? options : &defaults;
}

const char *ts_option_word(const tilesim_options *options, ts_option option) {
    return known[option].words[(int)options->numbers[option]];
}

tilesim_status tilesim_options_create(tilesim_options **options, tilesim_error **error) {
    TS_NEED(*options = calloc(1, sizeof **options));
    return TILESIM_OK;
}

static void release(ts_assignments *list) {
    for (int i = 0; i < list->count; i++) {
        free(list->items[i].name);
        free(list->items[i].value);
    }
    free(list->items);
}

void tilesim_options_destroy(tilesim_options *options) {
    if (!options)
        return;
    release(&options->definitions);
    release(&options->overrides);
    for (int i = 0; i < TS_OPTIONS; i++)
        free(options->texts[i]);
    free(options);
}

static tilesim_status replace(char **text, const char *value, tilesim_error **error) {
    char *copy = NULL;
    if (value)
        TS_NEED(copy = strdup(value));
    free(*text);
    *text = copy;
    return TILESIM_OK;
}

static tilesim_status assign(ts_assignments *list, const char *name, const char *value,
                             tilesim_error **error) {
    int at = 0;
    while (at < list->count && !ts_equal(list->items[at].name, name))
        at++;
    if (at < list->count && value)
        return replace(&list->items[at].value, value, error);
    if (at < list->count) {
        free(list->items[at].name);
        free(list->items[at].value);
        memmove(&list->items[at], &list->items[at + 1],
                (size_t)(--list->count - at) * sizeof *list->items);
    } else if (value) {
        ts_assignment *items = realloc(list->items, (size_t)(at + 1) * sizeof *items);
        TS_NEED(items);
        list->items = items;
        ts_assignment added = {strdup(name), strdup(value)};
        if (!added.name || !added.value) {
            free(added.name);
            free(added.value);
            return TS_NO_MEMORY();
        }
        items[list->count++] = added;
    }
    return TILESIM_OK;
}

tilesim_status tilesim_options_define(tilesim_options *options, const char *name, const char *value,
                                      tilesim_error **error) {
    return assign(&options->definitions, name, value, error);
}

tilesim_status tilesim_options_override(tilesim_options *options, const char *key,
                                        const char *value, tilesim_error **error) {
    return assign(&options->overrides, key, value, error);
}

tilesim_status ts_option_parse(ts_option option, const char *value, ts_where where, double *number,
                               tilesim_error **error) {
    const struct option_info *info = &known[option];
    ts_quantity quantity = {0};
    *number = 0;
    if (info->kind == FLAG) {
        if (!ts_quantity_parse(value, TS_FLAG, &quantity))
            return TS_BAD(where, "%s is '%s'; give true or false", info->name, value);
        *number = quantity.value;
    } else if (info->kind == WORD) {
        while (info->words[(int)*number] && !ts_equal_nocase(info->words[(int)*number], value))
            ++*number;
        if (!info->words[(int)*number])
            return TS_BAD(where, "%s is '%s'; %s", info->name, value,
                          ts_remedy_from_words(info->words, value).text);
    } else if (info->kind != TEXT &&
               (!ts_parse_number(value, number) || *number < info->least || *number > info->most ||
                (info->kind == WHOLE && *number != floor(*number)))) {
        return TS_BAD(where, "%s is '%s'; give a %snumber from %.10g to %.10g", info->name, value,
                      info->kind == WHOLE ? "whole " : "", info->least, info->most);
    }
    return TILESIM_OK;
}

tilesim_status tilesim_options_set(tilesim_options *options, const char *name, const char *value,
                                   tilesim_error **error) {
    ts_suggestion suggestion = {.wanted = name};
    for (int option = 0; option < TS_OPTIONS; option++) {
        double number = 0;
        if (!ts_equal(known[option].name, name))
            continue;
        if (value)
            TS_TRY(ts_option_parse((ts_option)option, value, TS_NOWHERE, &number, error));
        TS_TRY(replace(&options->texts[option], value, error));
        options->numbers[option] = number;
        return TILESIM_OK;
    }
    for (int option = 0; option < TS_OPTIONS; option++)
        ts_suggest(&suggestion, known[option].name);
    return TS_BAD(TS_NOWHERE, "unknown option '%s'; %s", name,
                  ts_suggestion_remedy(&suggestion).text);
}

void tilesim_options_on_progress(tilesim_options *options,
                                 void (*progress)(void *context, int64_t done, int64_t total),
                                 void *context) {
    options->progress = progress;
    options->progress_context = context;
}

void tilesim_options_on_cancel(tilesim_options *options, int (*is_cancelled)(void *context),
                               void *context) {
    options->cancel = (ts_cancel){is_cancelled, context};
}
