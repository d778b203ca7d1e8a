/* The linker sends the library's allocations here, and Jansson is told to do the same. */
#include "support/support.h"

#include <errno.h>
#include <jansson.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap sets these names.
void *__real_malloc(size_t bytes), *__real_calloc(size_t count, size_t bytes),
    *__real_realloc(void *old, size_t bytes);
char *__real_strdup(const char *string), *__wrap_strdup(const char *string);
void *__wrap_malloc(size_t bytes), *__wrap_calloc(size_t count, size_t bytes),
    *__wrap_realloc(void *old, size_t bytes);

static long countdown;
static bool has_failed;

static bool fails(void) {
    if (!countdown || --countdown)
        return false;
    errno = ENOMEM;
    return has_failed = true;
}

void *__wrap_malloc(size_t bytes) {
    return fails() ? NULL : __real_malloc(bytes);
}
void *__wrap_calloc(size_t count, size_t bytes) {
    return fails() ? NULL : __real_calloc(count, bytes);
}
void *__wrap_realloc(void *old, size_t bytes) {
    return fails() ? NULL : __real_realloc(old, bytes);
}
char *__wrap_strdup(const char *string) {
    return fails() ? NULL : __real_strdup(string);
}

bool fail_allocation(long count) {
    bool failed = has_failed;
    json_set_alloc_funcs(__wrap_malloc, free);
    countdown = count;
    has_failed = false;
    return failed;
}
// NOLINTEND(bugprone-reserved-identifier)
