#include "support/support.h"

static const struct {
    const char *text;
    double value;
} values[] = {{"1 + 2 * 3", 7},
              {"(1 + 2) * 3", 9},
              {"7 / 2", 3},
              {"-7 / 2", -3},
              {"fdiv(-7, 2)", -4},
              {"7 % 4", 3},
              {"cdiv(7, 2)", 4},
              {"cdiv(-7, 2)", -3},
              {"1 << 4 | 3", 19},
              {"12 & 6 ^ 1", 5},
              {"~0", -1},
              {"256 >> 3", 32},
              {"2 > 1 && 0 || 3 >= 3", 1},
              {"!5", 0},
              {"0 ? 1 / 0 : 4", 4},
              {"min(3, 1, 2) + max(3, 9)", 10},
              {"clamp(9, 1, 4)", 4},
              {"abs(-3)", 3},
              {"pow(3, 4)", 81},
              {"isqrt(84953081)", 9216},
              {"isqrt(9223372036854775807)", 3037000499},
              {"icbrt(26) + icbrt(27)", 5},
              {"log2(1000)", 9},
              {"gcd(12, 18)", 6},
              {"bits(fp4) + bits(float16)", 20},
              {"floor(2.5 * 3)", 7},
              {"1.5 < 2", 1},
              {"bf16 == f16", 0},
              {"first(i, 1, 10, i * i > 50)", 8},
              {"first(i, 1, 3, 0)", 3},
              {"max_over(i, 0, 9, i * (9 - i))", 20},
              {"min_over(i, 2, 5, i)", 2},
              {"sum_over(i, 1, 4, sum_over(j, 1, i, j))", 20},
              {"[4, 5, 6][1] + len([1, 2])", 7},
              {"prefix([1, 2, 3])[3]", 6},
              {"find([0, 4, 9], 8)", 1},
              {"list_of(i, 0, 4, i * i)[3]", 9},
              {"hash(1, 2) == hash(2, 1)", 0},
              {"arch.sm.count + arch.tmem.size", 4},
              {"arch.tensor.flops_per_cycle[fp8]", 8192},
              {"resident_clusters", 64}};

START_TEST(constants) {
    const char *graph =
        text_of("digraph { params = \"x = %s\"; a [op=delay, cycles=1] }", values[_i].text);
    ck_assert_double_eq(number(run(ROUND, graph, ""), "params/x"), values[_i].value);
}

/* Conditions on a loop variable, and how many of i = 0 to 99 meet them. `run` compares the engine's
 * count with the one from interval arithmetic. */
static const struct {
    const char *condition;
    double count;
} conditions[] = {{"i % 7 == 3", 14},
                  {"i / 10 == 4", 10},
                  {"(i & 3) == 0 || i > 95", 28},
                  {"(i ^ 1) < 10", 10},
                  {"isqrt(i) == 5", 11},
                  {"i != 0 && 100 / i > 9", 10},
                  {"find([0, 20, 50], i) == 1", 30},
                  {"[1, 0, 0, 1][i / 25]", 50},
                  {"max_over(j, 0, i, j) < 5", 5},
                  {"gcd(i, 10) == 1", 40},
                  {"pow(2, i / 20) == 4", 20},
                  {"3 - i * 2 > -10", 7},
                  {"first(j, 0, 99, j >= i) > 89", 10}};

START_TEST(variables) {
    const char *graph =
        text_of("digraph { subgraph { for=\"i < 100\"; a [op=delay, cycles=1, when=\"%s\"] } }",
                conditions[_i].condition);
    ck_assert_double_eq(number(run(ROUND, graph, ""), "node_executions"), conditions[_i].count);
}

static const char *const faults[][2] = {{"1 / 0", "division by zero"},
                                        {"1.0 / 0", "division by zero"},
                                        {"9223372036854775807 + 1", "overflow"},
                                        {"99999999999999999999", "overflow"},
                                        {"1 << 63", "overflow"},
                                        {"pow(10, 19)", "overflow"},
                                        {"isqrt(-1)", "domain"},
                                        {"[1][2]", "outside the list"},
                                        {"1 +", "syntax error"},
                                        {"cdvi(1, 2)", "did you mean 'cdiv'"},
                                        {"min(1)", "arguments"},
                                        {"bf16 + 1", "the name 'bf16'"},
                                        {"2.5 % 2", "whole number"},
                                        {"x + 1", "through itself"},
                                        {"len(3)", "a list is needed"},
                                        {"sum_over(i, 0, 9999999999, i % 2)", "limit"},
                                        {"arch.sm.cuont + 0", "did you mean 'sm.count'"},
                                        {"bits(3)", "dtype"}};

START_TEST(faults_name_their_line) {
    const char *graph =
        text_of("digraph {\n let = \"y = 1\n x = %s\"; a [op=delay, cycles=1] }", faults[_i][0]);
    const char *message = failure_of(ROUND, graph, "", TILESIM_BAD_INPUT);
    ASSERT_HAS(message, "test.dot:3: ");
    ASSERT_HAS(message, faults[_i][1]);
}

START_TEST(depth_is_limited) {
    const char *text = "1";
    for (int i = 0; i < 300; i++)
        text = text_of(_i ? "(%s)" : "%s + 1", text);
    ASSERT_HAS(failure_of(ROUND, text_of("digraph { a [op=delay, cycles=\"%s\"] }", text), "",
                          TILESIM_BAD_INPUT),
               "limit of 200");
}

TESTS("expressions") {
    tcase_add_loop_test(tests, constants, 0, COUNT(values));
    tcase_add_loop_test(tests, variables, 0, COUNT(conditions));
    tcase_add_loop_test(tests, faults_name_their_line, 0, COUNT(faults));
    tcase_add_loop_test(tests, depth_is_limited, 0, 2);
}
