/* A libFuzzer target for the reader of FUZZ_FILE's extension: dot, loop, yaml, csv or json. */
#include "fuzz/fuzz.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    const char *path = getenv("FUZZ_FILE");
    FILE *file = path ? fopen(path, "wb") : NULL;
    if (!file || fwrite(bytes, 1, length, file) != length || fclose(file) != 0 ||
        !exercise_file(path))
        abort();
    return 0;
}
