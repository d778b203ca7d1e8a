/* Short ways to call the library in tests, which run from the project's root. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include <check.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilesim/tilesim.h>

#define ROUND "test/data/round.yaml"
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        tilesim_error *error = NULL;                                                               \
        tilesim_status status = (call);                                                            \
        ck_assert_msg(status == TILESIM_OK, "%s", tilesim_error_message(error));                   \
    } while (0)
#define ASSERT_HAS(text, part) ck_assert_msg(strstr(text, part), "no '%s' in: %.1500s", part, text)

/* Each file adds its tests to the one suite, as a case named after it. */
typedef void test_adder(TCase *tests);
void register_tests(const char *name, test_adder *add);
#define TESTS(name)                                                                                \
    static test_adder add_tests;                                                                   \
    __attribute__((constructor)) static void announce(void) {                                      \
        register_tests(name, add_tests);                                                           \
    }                                                                                              \
    static void add_tests(TCase *tests)

/* Words: "M=64" defines, "l2.size=1MiB" overrides, "--exact" and "--clock=1000" set options. */
tilesim_options *options_of(const char *words);
tilesim_arch *arch_of(const char *name);
/* DOT text if it has a brace, else a name. */
tilesim_status load_graph(const char *workload, tilesim_graph **graph, tilesim_error **error);

/* What the following return lives until the test ends. */
typedef tilesim_status study(const tilesim_graph *, const tilesim_arch *, const tilesim_options *,
                             tilesim_report **, tilesim_error **);
const tilesim_report *report_of(study *run_study, const char *arch, const char *workload,
                                const char *words);
/* Also checks the invariants of every run. */
const tilesim_report *run(const char *arch, const char *workload, const char *words);
double cycles_of(const char *arch, const char *workload, const char *words);
const char *failure_of(const char *arch, const char *workload, const char *words,
                       tilesim_status expected);
const char *written(const tilesim_report *report, tilesim_format format);
const char *completed(const char *arch, const char *workload, const char *words);
const char *text_of(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
const char *temporary_file(const char *name, const char *content);
const char *file_beside(const char *other, const char *name, const char *content);
const char *content_of(const char *path);
/* Fails if the path leads to no number. */
double number(const tilesim_report *report, const char *path);
tilesim_report *keep_report(tilesim_report *report);
tilesim_graph *keep_graph(tilesim_graph *graph);
char *keep_text(char *text);
const char *keep_message(tilesim_error *error);
void release_kept(void);

/* Makes the allocation that is `count` from now fail; 0 for none. Returns whether the last one did.
 */
bool fail_allocation(long count);

#endif
