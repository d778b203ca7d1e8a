/* The options of a run or a study, as the caller gave them. */
#ifndef TS_OPTIONS_OPTIONS_H
#define TS_OPTIONS_OPTIONS_H

#include "arch/arch.h"
#include "base/cancel.h"
#include <tilesim/options.h>

typedef enum {
#define OPTION(identifier, ...) TS_OPTION_##identifier,
#include "options/options.def"
#undef OPTION
    TS_OPTIONS
} ts_option;

struct tilesim_options {
    ts_assignments definitions, overrides;
    char *texts[TS_OPTIONS];    /* NULL where not given */
    double numbers[TS_OPTIONS]; /* a word's position, or a flag as 0 or 1 */
    void (*progress)(void *context, int64_t done, int64_t total);
    void *progress_context;
    ts_cancel cancel;
};

/* `options`, or the defaults if it is NULL. */
const tilesim_options *ts_options_or_defaults(const tilesim_options *options);
tilesim_status ts_option_parse(ts_option option, const char *value, ts_where where, double *number,
                               tilesim_error **error);
/* Of an option that takes one of several words: the one given, or else the first. */
const char *ts_option_word(const tilesim_options *options, ts_option option);

static inline double ts_option_or(const tilesim_options *options, ts_option option,
                                  double otherwise) {
    return options->texts[option] ? options->numbers[option] : otherwise;
}

#endif
