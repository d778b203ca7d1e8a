#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <stdbool.h>

/* Gives the file to the reader that its extension names, and runs what loads. Returns whether every
 * failure came with a message. */
bool exercise_file(const char *path);

#endif
