/* printf and assert in a kernel, which go to the program's own streams. */
#include "warp/warp.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_WIDTH = 4096 };

static const char *string_at(const ts_warp *warp, uint32_t lane, uint64_t address) {
    size_t room_bytes;
    const char *text = ts_peek(warp, lane, address, &room_bytes);
    return text && memchr(text, 0, room_bytes) ? text : "(null)";
}

/* Arguments lie one after another, each aligned to its size. */
static uint64_t next_argument(const ts_warp *warp, uint32_t lane, uint64_t *address, size_t bytes) {
    uint64_t value = 0;
    size_t room_bytes;
    *address = (*address + bytes - 1) & -bytes;
    const char *at = ts_peek(warp, lane, *address, &room_bytes);
    if (at && room_bytes >= bytes)
        memcpy(&value, at, bytes);
    *address += bytes;
    return value;
}

static int read_width(const ts_warp *warp, uint32_t lane, const char **format,
                      uint64_t *arguments) {
    char *end;
    long width = strtol(*format, &end, 10);
    if (**format == '*')
        width = (int32_t)next_argument(warp, lane, arguments, sizeof(int32_t));
    *format = end + (**format == '*');
    return (int)TS_MAX(TS_MIN(width, MOST_WIDTH), -MOST_WIDTH);
}

/* `format` is just after the %. Returns what follows the conversion. */
static const char *convert(ts_text *out, const ts_warp *warp, uint32_t lane, const char *format,
                           uint64_t *arguments) {
    const char *flags = format;
    int flag_count = (int)strspn(format, "-+ #0");
    format += flag_count;
    int width = read_width(warp, lane, &format, arguments), precision = -1;
    if (*format == '.') {
        format++;
        precision = read_width(warp, lane, &format, arguments);
    }
    const char *size = format;
    format += strspn(format, "hlzjt");
    char letter = *format;
    if (!letter || !strchr("diouxXcpsaAeEfFgG", letter)) {
        ts_append(out, format, letter != 0);
        return format + (letter != 0);
    }
    bool is_whole = strchr("diouxX", letter), is_signed = letter == 'd' || letter == 'i',
         is_wide = letter != 'c' && (!is_whole || (size < format && *size != 'h'));
    uint64_t value = next_argument(warp, lane, arguments, is_wide ? 8 : 4);
    ts_phrase host =
        ts_phrase_of("%%%.*s*.*%s%c", TS_MIN(flag_count, 8), flags, is_whole ? "ll" : "", letter);
    if (is_whole)
        ts_printf(out, host.text, width, precision,
                  is_signed && !is_wide ? (long long)(int32_t)value : (long long)value);
    else if (letter == 'c')
        ts_printf(out, host.text, width, precision, (int)value);
    else if (letter == 's' || letter == 'p')
        ts_printf(out, host.text, width, precision,
                  letter == 's' ? string_at(warp, lane, value) : ts_host_pointer(value));
    else
        ts_printf(out, host.text, width, precision, ts_as_f64(value));
    return format + 1;
}

int ts_print_lane(const ts_warp *warp, uint32_t lane, uint64_t format, uint64_t arguments) {
    ts_text out = {0};
    int count = 0;
    for (const char *at = string_at(warp, lane, format); *at;) {
        size_t plain = strcspn(at, "%");
        ts_append(&out, at, plain);
        at += plain;
        if (!*at)
            break;
        count += at[1] != '%';
        at = convert(&out, warp, lane, at + 1, &arguments);
    }
    fwrite(ts_text_string(&out), 1, out.length, stdout);
    ts_text_release(&out);
    return count;
}

void ts_print_assertion(const ts_warp *warp, uint32_t lane, const uint64_t *arguments) {
    fprintf(stderr, "%s:%u: %s: Assertion `%s` failed.\n", string_at(warp, lane, arguments[1]),
            (unsigned)arguments[2], string_at(warp, lane, arguments[3]),
            string_at(warp, lane, arguments[0]));
}
