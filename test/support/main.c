/* Runs every test, or with CK_RUN_CASE=NAME those of one file. */
#include "support/support.h"

enum { MOST_FILES = 64 };

static struct {
    const char *name;
    test_adder *add;
} files[MOST_FILES];
static int file_count;

void register_tests(const char *name, test_adder *add) {
    files[file_count].name = name;
    files[file_count++].add = add;
}

int main(void) {
    Suite *suite = suite_create("tilesim");
    for (int i = 0; i < file_count; i++) {
        TCase *tests = tcase_create(files[i].name);
        tcase_set_timeout(tests, 600);
        tcase_add_checked_fixture(tests, NULL, release_kept);
        files[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && !srunner_ntests_failed(runner);
    srunner_free(runner);
    return passed ? 0 : 1;
}
