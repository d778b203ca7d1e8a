#include "base/encoding.h"

#include "base/text.h"
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>

enum { IDLE_CONFIDENCE = 15 }; /* the most that ICU gives UTF-8 or UTF-16 with no evidence for it */

/* ICU finds the encoding. Only its findings of Unicode are taken: the others go by the statistics
 * of prose, and can rank Latin-1 above valid UTF-8. All else is Windows' Western code page. */
char *ts_decode(ts_arena *arena, const char *bytes, size_t length, size_t *decoded_length) {
    UErrorCode status = U_ZERO_ERROR;
    UCharsetDetector *detector = ucsdet_open(&status);
    ucsdet_setText(detector, bytes, (int32_t)length, &status);
    int32_t count = 0;
    const UCharsetMatch **matches = ucsdet_detectAll(detector, &count, &status);
    status = status == U_INVALID_CHAR_FOUND ? U_ZERO_ERROR : status;
    const char *encoding = "windows-1252";
    while (matches && count--)
        if (ts_starts_with(ucsdet_getName(matches[count], &status), "UTF-") &&
            ucsdet_getConfidence(matches[count], &status) > IDLE_CONFIDENCE)
            encoding = ucsdet_getName(matches[count], &status);
    int32_t size = ucnv_convert("UTF-8", encoding, NULL, 0, bytes, (int32_t)length, &status);
    status = status == U_BUFFER_OVERFLOW_ERROR ? U_ZERO_ERROR : status;
    char *text = U_SUCCESS(status) ? ts_reserve(arena, (size_t)size + 1, 1) : NULL;
    if (text)
        ucnv_convert("UTF-8", encoding, text, size + 1, bytes, (int32_t)length, &status);
    ucsdet_close(detector);
    *decoded_length = (size_t)size;
    return U_SUCCESS(status) ? text : NULL;
}
