#include "base/quantity.h"

#include <math.h>
#include <string.h>

#define KIB 1024.0

/* Within a dimension, the units that are printed come first and from large to small. */
static const struct unit {
    ts_dimension dimension;
    const char *name;
    double scale;
    bool in_cycles;
} units[] = {
    {TS_BYTES, "GiB", KIB *KIB *KIB, false},
    {TS_BYTES, "MiB", KIB *KIB, false},
    {TS_BYTES, "KiB", KIB, false},
    {TS_BYTES, "B", 1, false},
    {TS_BYTES, "TiB", KIB *KIB *KIB *KIB, false},
    {TS_BYTES, "TB", 1e12, false},
    {TS_BYTES, "GB", 1e9, false},
    {TS_BYTES, "MB", 1e6, false},
    {TS_BYTES, "kB", 1e3, false},
    {TS_BYTES, "KB", 1e3, false},
    {TS_BYTES, "", 1, false},
    {TS_BANDWIDTH, "TB/s", 1e12, false},
    {TS_BANDWIDTH, "GB/s", 1e9, false},
    {TS_BANDWIDTH, "MB/s", 1e6, false},
    {TS_BANDWIDTH, "B/s", 1, false},
    {TS_BANDWIDTH, "TiB/s", KIB *KIB *KIB *KIB, false},
    {TS_BANDWIDTH, "GiB/s", KIB *KIB *KIB, false},
    {TS_BANDWIDTH, "MiB/s", KIB *KIB, false},
    {TS_BANDWIDTH, "kB/s", 1e3, false},
    {TS_BANDWIDTH, "KB/s", 1e3, false},
    {TS_BANDWIDTH, "B/cycle", 1, true},
    {TS_BANDWIDTH, "B/clk", 1, true},
    {TS_DURATION, "s", 1, false},
    {TS_DURATION, "ms", 1e-3, false},
    {TS_DURATION, "us", 1e-6, false},
    {TS_DURATION, "ns", 1e-9, false},
    {TS_DURATION, "ps", 1e-12, false},
    {TS_DURATION, "\xC2\xB5s", 1e-6, false},
    {TS_DURATION, "\xCE\xBCs", 1e-6, false},
    {TS_DURATION, "cycles", 1, true},
    {TS_DURATION, "cycle", 1, true},
    {TS_DURATION, "clk", 1, true},
    {TS_FREQUENCY, "MHz", 1e6, false},
    {TS_FREQUENCY, "kHz", 1e3, false},
    {TS_FREQUENCY, "Hz", 1, false},
    {TS_FREQUENCY, "GHz", 1e9, false},
    {TS_POWER, "W", 1, false},
    {TS_POWER, "kW", 1e3, false},
    {TS_ENERGY, "J", 1, false},
    {TS_ENERGY, "mJ", 1e-3, false},
    {TS_ENERGY, "uJ", 1e-6, false},
    {TS_ENERGY, "nJ", 1e-9, false},
    {TS_ENERGY, "pJ", 1e-12, false},
    {TS_ENERGY, "fJ", 1e-15, false},
    {TS_SHARE, "", 1, false},
    {TS_SHARE, "%", 0.01, false},
    {TS_PLAIN, "", 1, false},
    {TS_WHOLE, "", 1, false},
};

static bool parse_flag(const char *text, ts_quantity *quantity) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (int i = 0; i < TS_COUNT(words); i++)
        if (ts_equal_nocase(text, words[i])) {
            *quantity = (ts_quantity){i % 2, false};
            return true;
        }
    return false;
}

bool ts_quantity_parse(const char *text, ts_dimension dimension, ts_quantity *quantity) {
    ts_phrase packed = {{0}};
    size_t length = 0;
    for (const char *c = text; *c; c++) {
        if (length + 1 == sizeof packed.text)
            return false;
        bool splits_number = length && ts_is_digit(packed.text[length - 1]) && ts_is_digit(c[1]);
        if (*c != '_' && (!ts_is_blank(*c) || splits_number))
            packed.text[length++] = *c;
    }
    if (dimension == TS_FLAG)
        return parse_flag(packed.text, quantity);
    char *name;
    double number = ts_strtod(packed.text, &name);
    if (name == packed.text || !isfinite(number))
        return false;
    for (const struct unit *unit = units; unit < units + TS_COUNT(units); unit++)
        if (unit->dimension == dimension && (ts_equal(name, unit->name) || (!*name && !number))) {
            *quantity = (ts_quantity){number * unit->scale, unit->in_cycles};
            if (dimension == TS_BYTES)
                quantity->value = round(quantity->value);
            return dimension != TS_WHOLE || number == floor(number);
        }
    return false;
}

const char *ts_quantity_example(ts_dimension dimension) {
    static const char *const examples[] = {[TS_WHOLE] = "a whole number",
                                           [TS_PLAIN] = "a number",
                                           [TS_SHARE] = "a share such as 0.9",
                                           [TS_FLAG] = "true or false",
                                           [TS_BYTES] = "a size such as 50 MiB",
                                           [TS_BANDWIDTH] =
                                               "a bandwidth such as 3.35 TB/s or 64 B/cycle",
                                           [TS_DURATION] = "a time such as 300 ns or 200 cycles",
                                           [TS_FREQUENCY] = "a frequency such as 1980 MHz",
                                           [TS_POWER] = "a power such as 700 W",
                                           [TS_ENERGY] = "an energy such as 0.5 pJ"};
    return examples[dimension];
}

ts_phrase ts_quantity_format(ts_quantity quantity, ts_dimension dimension) {
    if (dimension == TS_FLAG)
        return ts_phrase_of("%s", quantity.value ? "true" : "false");
    if (dimension == TS_SHARE)
        return ts_phrase_of("%.12g", quantity.value);
    const struct unit *chosen = NULL;
    for (const struct unit *unit = units; unit < units + TS_COUNT(units); unit++) {
        if (unit->dimension != dimension || unit->in_cycles != quantity.in_cycles)
            continue;
        if (chosen && unit->scale >= chosen->scale)
            break;
        chosen = unit;
        double scaled = quantity.value / unit->scale;
        bool exact = dimension != TS_BYTES || 8 * scaled == floor(8 * scaled);
        if (scaled >= (dimension == TS_ENERGY ? 0.1 : 1) && exact)
            break;
    }
    if (!chosen || !quantity.value)
        return ts_phrase_of("%.12g", quantity.value);
    return ts_phrase_of("%.12g%s%s", quantity.value / chosen->scale, *chosen->name ? " " : "",
                        chosen->name);
}
