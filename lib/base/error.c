#include "base/error.h"

#include "base/text.h"
#include <stdlib.h>
#include <string.h>

struct tilesim_error {
    const char *message;
    const char *file;
    const char *topic;
    int line;
};

/* Reporting a failed allocation must not need another. */
static const tilesim_error no_memory = {"out of memory; free some, or simulate a smaller graph", "",
                                        "", 0};

const char *tilesim_version(void) {
    return TILESIM_VERSION;
}

void ts_error_set_no_memory(tilesim_error **error) {
    if (error)
        *error = (tilesim_error *)&no_memory;
}

static void add_place(ts_text *text, ts_where where) {
    if (where.file && where.line > 0)
        ts_printf(text, "%s:%d: ", where.file, where.line);
    else if (where.file)
        ts_printf(text, "%s: ", where.file);
}

/* Returns NULL if memory ran out. Consumes `text`. */
static tilesim_error *pack(ts_text *text, const char *topic, ts_where where) {
    size_t message_bytes = text->length + 1;
    ts_append(text, "", 1);
    ts_puts(text, where.file ? where.file : "");
    tilesim_error *made = text->failed ? NULL : malloc(sizeof *made + text->length + 1);
    if (made) {
        char *strings = memcpy(made + 1, text->data, text->length + 1);
        *made = (tilesim_error){strings, strings + message_bytes, topic, where.line};
    }
    ts_text_release(text);
    return made;
}

void ts_error_set(tilesim_error **error, const char *topic, ts_where where, const char *format,
                  ...) {
    if (!error)
        return;
    ts_text text = {0};
    add_place(&text, where);
    va_list arguments;
    va_start(arguments, format);
    ts_vprintf(&text, format, arguments);
    va_end(arguments);
    *error = pack(&text, topic, where);
    if (!*error)
        ts_error_set_no_memory(error);
}

void ts_error_add_context(tilesim_error **error, ts_where where, const char *format, ...) {
    if (!error || !*error || *error == &no_memory)
        return;
    ts_text text = {0};
    ts_printf(&text, "%s\n  ", (*error)->message);
    add_place(&text, where);
    va_list arguments;
    va_start(arguments, format);
    ts_vprintf(&text, format, arguments);
    va_end(arguments);
    tilesim_error *longer =
        pack(&text, (*error)->topic, (ts_where){(*error)->file, (*error)->line});
    if (longer) {
        free(*error);
        *error = longer;
    }
}

void ts_error_pass(tilesim_error **error, tilesim_error *from) {
    if (error)
        *error = from;
    else
        tilesim_error_destroy(from);
}

const char *ts_error_topic(const tilesim_error *error) {
    return error->topic;
}
const char *tilesim_error_message(const tilesim_error *error) {
    return error ? error->message : "";
}
const char *tilesim_error_file(const tilesim_error *error) {
    return error ? error->file : "";
}
int tilesim_error_line(const tilesim_error *error) {
    return error ? error->line : 0;
}

void tilesim_error_destroy(tilesim_error *error) {
    if (error != &no_memory)
        free(error);
}
