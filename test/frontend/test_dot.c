#include "support/support.h"

/* Each is 10 cycles, then 5 on another group. */
static const char *const spellings[] = {
    "\xEF\xBB\xBF"
    "DiGraph G {\r\n a [op=delay, by=x, cycles=10];\r\n b [op=delay, by=y, cycles=5];\r\n a -> "
    "b;\r\n}\r\n",
    "strict digraph \"\" { graph [bb=\"0,0,1,1\"]; node [label=\"\\N\", op=delay]; a [by=x "
    "cycles=10][pos=\"1,2\"]; b [by=y; cycles=5]; a -> b; a -> b }",
    "# a comment\ndigraph { /* and */ a:p:n -> b:s // more\n a [op=\"de\" + \"lay\", by=x, "
    "cycles=\"1\\\n0\", label=<<b>x</b>>] b [op=delay, by=y, cycles=5] }",
    "digraph { 0 [name=a, op=delay, by=x, cycles=10.0, tile=\"\"]; 1 [op=delay, by=y, cycles=5]; 0 "
    "-> 1 [key=0, weight=2] }",
    "digraph { \"l\xC3\xA4\" [op=delay, by=x, cycles=10]; \xE8\xA1\x8C [op=delay, by=y, cycles=5]; "
    "{l\xC3\xA4} -> subgraph s {\xE8\xA1\x8C} }",
    "digraph { \"l\xE4\" [op=delay, by=x, cycles=10]; b [op=delay, by=y, cycles=5]; \"l\xE4\" -> b "
    "}",
    "digraph { params=\"N = 5\"; subgraph cluster_k { graph [params=\"N = 5\", for=\"k < 2\", "
    "let=\"\"]; a } a -> b; "
    "subgraph cluster_k { a [op=delay, by=x, cycles=N] } b [op=delay, by=y, cycles=N] }"};

START_TEST(spellings_agree) {
    ck_assert_double_eq(cycles_of(ROUND, spellings[_i], ""), 15);
}

static const char *generate(unsigned *seed, int depth) {
    const char *text = "";
    for (int i = 0; i < 5; i++) {
        int kind = rand_r(seed) % 7, a = rand_r(seed) % 6, b = 6 + rand_r(seed) % 6,
            value = 1 + rand_r(seed) % 99;
        if (kind == 0)
            text = text_of("%s node [cycles=%d];", text, value);
        else if (kind == 1)
            text = text_of("%s edge [distance=%d]\n", text, value);
        else if (kind == 2)
            text = text_of("%s \"n%d\" [cycles=\"%d\"]", text, a, value);
        else if (kind == 3)
            text = text_of("%s {n%d n%d} -> n%d:w -> n%d [distance=%d];", text, a, (a + 1) % 6, b,
                           12 + a, value);
        else if (kind == 4 || depth == 2)
            text = text_of("%s n%d -> n%d;", text, a, b);
        else
            text = text_of("%s subgraph s%d { %s }", text, a % 2, generate(seed, depth + 1));
    }
    return text;
}

static const char *as_graphviz_reads(const char *dot) {
    const char *listing = temporary_file("listing", "");
    const char *program = "N { print($.name, \" \", $.cycles) } E { print($.tail.name, \" \", "
                          "$.head.name, \" \", $.distance) }";
    ck_assert_int_eq(system(text_of("gvpr '%s' '%s' | sort > '%s'", program,
                                    temporary_file("graph.dot", dot), listing)),
                     0);
    return content_of(listing);
}

/* What we write states every node's and edge's attributes outright, so it shows how we read. */
START_TEST(reads_as_graphviz_does) {
    unsigned seed = (unsigned)_i;
    const char *dot =
        text_of("%sdigraph { node [op=delay, cycles=100]; edge [distance=100]; n0 -> n6; %s }",
                _i % 2 ? "strict " : "", generate(&seed, 0));
    const char *theirs = as_graphviz_reads(dot),
               *ours = as_graphviz_reads(completed(ROUND, dot, ""));
    ASSERT_HAS(theirs, "n0 n6 ");
    ck_assert_str_eq(ours, theirs);
}

START_TEST(graphviz_can_rewrite_a_kernel) {
    const char *copy = temporary_file("copy.dot", "");
    ck_assert_int_eq(system(text_of("dot -Tdot traces/examples/%s.dot > '%s'",
                                    _i ? "attention_causal" : "gemm_hopper", copy)),
                     0);
    if (_i)
        ASSERT_HAS(failure_of("h100", copy, "", TILESIM_BAD_INPUT), "put subgraphs first");
    else
        ck_assert_double_eq(cycles_of("h100", copy, "K=256"),
                            cycles_of("h100", "gemm_hopper", "K=256"));
}

START_TEST(nesting_is_limited) {
    const char *text = "a [op=delay, cycles=1]";
    for (int i = 0; i < 100; i++)
        text = text_of("{ %s }", text);
    ASSERT_HAS(failure_of(ROUND, text_of("digraph %s", text), "", TILESIM_BAD_INPUT),
               "limit of 64");
}

TESTS("dot") {
    tcase_add_loop_test(tests, spellings_agree, 0, COUNT(spellings));
    tcase_add_loop_test(tests, reads_as_graphviz_does, 0, 30);
    tcase_add_loop_test(tests, graphviz_can_rewrite_a_kernel, 0, 2);
    tcase_add_test(tests, nesting_is_limited);
}
