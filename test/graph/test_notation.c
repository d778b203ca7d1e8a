/* What keeps a graph short: functions, includes, ranges, conditions and written orders. */
#include "support/support.h"

static double delay_of(const char *head, const char *cycles) {
    return cycles_of(ROUND, text_of("digraph { %s; a [op=delay, cycles=\"%s\"] }", head, cycles),
                     "");
}

static const struct {
    const char *functions, *call;
    double value;
} calls[] = {{"f(x, y) = 10 * x + y; g(y, x) = f(x, y) + f(y, 1)", "g(2, 3)", 53},
             {"sms() = arch.sm.count", "7 + sms() - arch.sm.count", 7},
             {"wide(w) = w == nvfp4 ? 4 : bits(w)", "wide('nvfp4') + wide(bf16)", 20},
             {"last(list) = list[len(list) - 1]", "last([4, 9])", 9},
             /* The caller's i and the body's are two variables. */
             {"f(x) = sum_over(i, 1, 3, i * x)", "sum_over(i, 1, 2, f(i))", 18},
             {"f(x) =\n x // first\n + 1 // second\n g(x) = 2 * f(x)", "g(4)", 10}};

START_TEST(functions_give_their_values) {
    const char *graph = text_of("digraph { functions=\"%s\"; a [op=delay, cycles=\"%s\"] }",
                                calls[_i].functions, calls[_i].call);
    ck_assert_double_eq(cycles_of(ROUND, graph, ""), calls[_i].value);
    ck_assert_double_eq(cycles_of(ROUND, completed(ROUND, graph, ""), ""), calls[_i].value);
}

START_TEST(a_function_divides_alike_in_ops) {
    const char *graph =
        "digraph { functions=\"f(x) = x / 2\"; a [op=vector, tile=4096, ops=\"fma = %s\"] }";
    ck_assert_double_eq(number(run("h100", text_of(graph, "f(5) / 4"), ""), "vector_flops"), 4096);
}

START_TEST(functions_cannot_grow_without_bound) {
    const char *doubling = "f0(x) = x", *nested = "k";
    for (int i = 1; i < 40; i++) {
        doubling = text_of("%s; f%d(x) = f%d(x) + f%d(x)", doubling, i, i - 1, i - 1);
        nested = text_of("f(%s)", nested);
    }
    ASSERT_HAS(failure_of(ROUND,
                          text_of("digraph { functions=\"%s\"; a [op=delay, cycles=1] }", doubling),
                          "", TILESIM_BAD_INPUT),
               "over the limit of 10000 terms");
    ASSERT_HAS(failure_of(ROUND,
                          text_of("digraph { functions=\"f(x) = x ^ x\"; grid=\"k < 4\"; "
                                  "a [op=delay, cycles=1, when=\"%s\"] }",
                                  nested),
                          "", TILESIM_BAD_INPUT),
               "operations; split it with let");
}

START_TEST(the_shipped_tile_order_goes_through_bands) {
    /* Five rows and three columns in bands of two: the last band has one row. */
    static const int places[][3] = {{1, 1, 0}, {2, 0, 1}, {7, 3, 0}, {11, 3, 2}, {14, 4, 2}};
    for (int i = 0; i < COUNT(places); i++)
        ck_assert_double_eq(
            delay_of("include=tile_order",
                     text_of("10 * tile_row(%d, 5, 3, 2) + tile_column(%d, 5, 3, 2)", places[i][0],
                             places[i][0])),
            10 * places[i][1] + places[i][2]);
}

START_TEST(includes_are_found_beside_the_file_and_read_once) {
    const char *first =
        temporary_file("base.dot", "digraph { include=top; functions=\"one() = 1\" }");
    file_beside(first, "left.dot", "digraph { include=base; functions=\"two() = one() + 1\" }");
    const char *top =
        file_beside(first, "top.dot",
                    "digraph { include=\"left // and base\n ./base.dot; tile_order\"\n"
                    "functions=\"six() = 3 * two()\"; a [op=delay, cycles=\"six() + one()\"] }");
    ck_assert_double_eq(cycles_of(ROUND, top, ""), 7);
    const char *whole = completed(ROUND, top, "");
    ck_assert_ptr_null(strstr(whole, "include"));
    ck_assert_double_eq(cycles_of(ROUND, whole, ""), 7);
}

START_TEST(a_fault_in_an_include_names_both_files) {
    const char *first =
        temporary_file("ratio.dot", "digraph {\n functions=\"ratio(a, b) = a / b\" }");
    const char *message = failure_of(
        ROUND,
        file_beside(first, "user.dot",
                    "digraph { include=ratio\n\n a [op=delay, cycles=\"ratio(1, 0)\"] }"),
        "", TILESIM_BAD_INPUT);
    ASSERT_HAS(message, "ratio.dot:2: division by zero");
    ASSERT_HAS(message, "user.dot:3: in this call of ratio()");
    ASSERT_HAS(failure_of(ROUND, "tile_order", "", TILESIM_BAD_INPUT), "is not a workload");
}

START_TEST(the_builder_takes_the_same_notation) {
    tilesim_builder *builder;
    tilesim_graph *graph;
    tilesim_result *result;
    ASSERT_OK(tilesim_builder_create("built", TILESIM_ATTRIBUTES("include", "tile_order"), &builder,
                                     &error));
    tilesim_builder_begin_loop(builder, TILESIM_ATTRIBUTES("for", "k < 3", "order", "a(k+1)"));
    tilesim_builder_add_node(builder, "a",
                             TILESIM_ATTRIBUTES("op", "delay", "cycles", "tile_row(7, 5, 3, 2)"));
    tilesim_builder_end_loop(builder);
    ASSERT_OK(tilesim_builder_finish(builder, &graph, &error));
    tilesim_builder_destroy(builder);
    ASSERT_OK(tilesim_simulate(keep_graph(graph), arch_of(ROUND), NULL, &result, &error));
    ck_assert_double_eq(tilesim_result_cycles(result), 9);
    tilesim_result_destroy(result);
}

START_TEST(a_bare_name_passes_itself_on) {
    const char *first =
        temporary_file("wait.dot", "digraph { params=\"A = 1; B = 2\"; global=\"X: f32[8]\"; "
                                   "a [op=delay, cycles=\"A + B\"] }");
    const char *graph =
        file_beside(first, "pass.dot",
                    "digraph { params=\"A = 100; B = 20\"; global=\"X: f32[8]\"\n"
                    "node [op=launch, workload=wait, with=\"A; B\nX\"]\n"
                    "both; added [also=\"B = 5\", with=\"A; B = 1 / 0\"]; over [also=\"A = 7\"]\n"
                    "replaced [with=B] }");
    const tilesim_report *report = run(ROUND, graph, "");
    static const double expected[] = {120, 105, 27, 21};
    for (int i = 0; i < COUNT(expected); i++)
        ck_assert_double_eq(number(report, text_of("launches/%d/cycles", i)), expected[i]);
}

static const char *const ranges[][2] = {
    {"batch=0", "batch is 0; give a number of 1 or more"},
    {"batch=many", "batch is many; give a number of 1 or more"},
    {"window=-1", "window is -1; give a number from 0 to 8"},
    {"batch=2 window=5", "window is 5; give a number from 0 to 4"},
    {"lengths=3,0", "give numbers of 1 or more"},
    {"share=1.5", "share is 1.5; give a number of at most 1"}};

START_TEST(a_range_names_the_parameter) {
    const char *graph =
        "digraph { params=\"seq = 8 / batch from 1; batch = 1 from 1 of 1|2\n"
        "window = 0 of 0|1 from 0 to 8 / batch; lengths = [1] from 1; share = 0.5 to 1\"\n"
        "a [op=delay, cycles=seq] }";
    ck_assert_double_eq(cycles_of(ROUND, graph, "window=8 share=1"), 8);
    ASSERT_HAS(failure_of(ROUND, graph, ranges[_i][0], TILESIM_DOES_NOT_FIT), ranges[_i][1]);
    ASSERT_HAS(failure_of(ROUND, completed(ROUND, graph, ""), ranges[_i][0], TILESIM_DOES_NOT_FIT),
               ranges[_i][1]);
}

START_TEST(an_edge_may_depend_on_parameters) {
    const char *kernel = "digraph { params=\"on = 1\"; node [op=delay, cycles=10]; a [by=x]; "
                         "b [by=y]; a -> b [when=on]; b -> a [when=\"on < 0\"] }";
    ck_assert_double_eq(cycles_of(ROUND, kernel, ""), 20);
    ck_assert_double_eq(cycles_of(ROUND, kernel, "on=0"), 10);
    const char *launches = "digraph { params=\"on = 1\"; node [op=launch, workload=one_tile]; a; "
                           "b; b -> a [when=on] }";
    ck_assert_str_eq(tilesim_report_text(run("h100", launches, ""), "launches/0/name"), "b");
    ck_assert_str_eq(tilesim_report_text(run("h100", launches, "on=0"), "launches/0/name"), "a");
}

START_TEST(by_may_depend_on_parameters) {
    const char *graph = "digraph { params=\"turns = 0\"; warps=\"w[2] = 4\"; subgraph { for=\"t < "
                        "4\"; a [op=delay, cycles=10, by=\"turns ? w[t % 2] : w\"] } }";
    ck_assert_double_eq(cycles_of(ROUND, graph, ""), 40);
    ck_assert_double_eq(cycles_of(ROUND, graph, "turns=1"), 20);
    /* The buffer's registers go with the node. */
    const char *moved = "digraph { params=\"own = 0\"; registers=\"r: f32[128, 64]\"; a [op=delay, "
                        "cycles=1, by=x]; b [op=vector, reads=r, by=\"own ? y : 'x'\"] }";
    ck_assert_double_eq(number(run("h100", moved, ""), "groups/0/thread_registers"), 96);
    ck_assert_double_eq(number(run("h100", moved, "own=1"), "groups/0/thread_registers"), 32);
    ck_assert_double_eq(number(run("h100", moved, "own=1"), "groups/1/thread_registers"), 96);
}

START_TEST(split_may_depend_on_parameters) {
    const char *graph = "digraph { params=\"wide = 1; side = 'n'\"; grid=\"m < 1; n < 1\"; "
                        "warps=\"w[2] = 4\"; a [op=mma, tile=\"64x256x256\", split=\"%s\"] }";
    double rows = cycles_of("h100", text_of(graph, "m"), ""),
           columns = cycles_of("h100", text_of(graph, "N"), "");
    ck_assert_double_lt(columns, rows);
    ck_assert_double_eq(cycles_of("h100", text_of(graph, "wide ? n : m"), ""), columns);
    ck_assert_double_eq(cycles_of("h100", text_of(graph, "wide ? 'n' : 'm'"), "wide=0"), rows);
    ck_assert_double_eq(cycles_of("h100", text_of(graph, "side"), ""), columns);
}

/* Takes the loop's attributes, the attributes of qk and softmax, and more edges. */
static const char attention[] =
    "digraph { params=\"masked = 0\"; shared=\"q: bf16[64, 128]; k: bf16[128, 128]\"\n"
    "registers=\"s: f32[64, 128]; p: bf16[64, 128]; o: f32[64, 128]\"\n"
    "subgraph { for=\"j < 16\"; %s; node [by=math]\n"
    "{ node [%s]; qk [op=mma, reads=\"q; k\", writes=s, accumulate=false]\n"
    "mask [op=vector, reads=s, writes=s, when=masked]\n"
    "softmax [op=vector, reads=s, writes=s, ops=\"exp2 = 1\"]; cast [op=vector, reads=s, writes=p] "
    "}\n"
    "pv [op=mma, reads=\"p; k\", writes=o] } %s }";

START_TEST(an_order_replaces_ahead_and_edges) {
    const char *implied =
                   text_of(attention, "", "ahead=1", "pv -> softmax [wait=issue, distance=1]"),
               *stated = text_of(
                   attention, "order=\"qk(j+1); pv(j); mask(j+1); softmax(j + 2 - 1); cast(j+1)\"",
                   "", ""),
               *line = "// math: qk(j+1); pv(j); softmax(j+1); cast(j+1)\n";
    ASSERT_HAS(completed("h100", implied, ""), line);
    ASSERT_HAS(completed("h100", stated, ""), line);
    double cycles = cycles_of("h100", stated, "");
    ck_assert_double_eq(cycles_of("h100", implied, ""), cycles);
    ck_assert_double_eq(cycles_of("h100", completed("h100", stated, ""), ""), cycles);
    ck_assert_double_gt(cycles_of("h100", text_of(attention, "", "", ""), ""), 1.1 * cycles);
    ck_assert_str_eq(completed("h100", stated, "--unroll"),
                     completed("h100", completed("h100", stated, ""), "--unroll"));
    ASSERT_HAS(completed("h100", stated, "masked=1"), "pv(j); mask(j+1); softmax(j+1)");
}

START_TEST(an_explanation_has_the_orders) {
    tilesim_graph *graph;
    tilesim_result *result;
    tilesim_report *report;
    ASSERT_OK(load_graph("digraph { node [op=launch, workload=gemm_ampere, with=\"M = 128; N = "
                         "128; K = 256\"]; a; b }",
                         &graph, &error));
    ASSERT_OK(tilesim_simulate(keep_graph(graph), arch_of("h100"), NULL, &result, &error));
    ASSERT_OK(tilesim_result_report(result, TILESIM_DETAIL_EXPLAIN, &report, &error));
    tilesim_result_destroy(result);
    ck_assert_double_eq(number(keep_report(report), "orders"), 1);
    ck_assert_str_eq(tilesim_report_text(report, "orders/0/kernel"), "gemm_ampere");
    ck_assert_str_eq(tilesim_report_text(report, "orders/0/loop"), "k");
    ASSERT_HAS(written(report, TILESIM_FORMAT_TEXT), "load_a(k+2); load_b(k+2); mma(k)\n");
}

START_TEST(an_order_places_loops_and_barriers) {
    const char *graph = "digraph { params=\"own = 0\"; subgraph { for=\"t < 2\"\n"
                        "order=\"x: sync; for k; c; a\n y: c; sync(t); d\"\n"
                        "a [op=delay, cycles=1, by=x]; d [op=delay, cycles=1, by=y]\n"
                        "subgraph { for=\"k < 2\"; b [op=delay, cycles=1, by=x] }\n"
                        "sync [op=barrier]; c [op=delay, cycles=1, by=\"own ? y : x\"] } }";
    ASSERT_HAS(completed(ROUND, graph, ""),
               "// x: sync(t); for k; c(t); a(t)\n    // y: sync(t); d(t)\n");
    ASSERT_HAS(completed(ROUND, graph, "own=1"),
               "// x: sync(t); for k; a(t)\n    // y: c(t); sync(t); d(t)\n");
    ck_assert_double_eq(cycles_of(ROUND, graph, "sm.barrier_latency=0"), 8);
}

static const char *const bad_orders[][2] = {
    {"x: b; a; for k", "issues 'b' before the 'a' that it waits for (a -> b, distance 0, through"},
    {"x: a; b(j+1); for k", "run it less far ahead of 'a'"},
    {"x: a(j+2); b; for k", "issues 'a' before the 'b' that it waits for"},
    {"x: a; for k; b",
     "issues 'for k' before the 'b' that it waits for (b -> c, distance 0, on line 1"},
    {"x: a; for k", "the order of x leaves out 'b'"},
    {"x: a; b", "leaves out 'for k'"},
    {"x: a; bb", "unknown node 'bb' in `order`"},
    {"x: a; a", "twice"},
    {"x: a; b; c", "'c' is not directly in this loop"},
    {"x: a; b; for i", "no further loop over i"},
    {"x: a; b; d", "'d' is run by y, not x"},
    {"y: d", "remove `ahead`"},
    {"z: a", "unknown warp group 'z'"},
    {"a; b", "does not say whose it is"},
    {"x: a(k)", "expected j or j + N"},
    {"x: a b", "between items"},
    {"x: a; b(j-1); for k", "by adding 1 to each"},
    {"x: a(j+j); b; for k", "use parameters only"}};

START_TEST(a_bad_order_is_refused) {
    const char *graph =
        "digraph { shared=\"s: int8[8]\"; node [op=copy, by=x]; subgraph { for=\"j "
        "< 4\"; order=\"%s\"; a [writes=s]; b [reads=s]; d [by=y, tile=8, ahead=1]; "
        "subgraph { for=\"k < 2\"; c [tile=8] } } b -> c }";
    const char *message =
        failure_of("h100", text_of(graph, bad_orders[_i][0]), "", TILESIM_BAD_INPUT);
    ASSERT_HAS(message, "test.dot:1: ");
    ASSERT_HAS(message, bad_orders[_i][1]);
}

#define NODE "a [op=delay, cycles=1]"

static const char *const mistakes[][2] = {
    {"functions=\"f(x) = f(x - 1)\"; " NODE, "f() calls itself"},
    {"functions=\"f(x) = g(x); g(x) = f(x)\"; " NODE, "only those defined before it"},
    {"functions=\"f(x) = 1; f(y) = 2\"; " NODE, "already defined at test.dot:2"},
    {"functions=\"min(x) = 1\"; " NODE, "built in"},
    {"functions=\"f(x, x) = 1\"; " NODE, "two arguments named 'x'"},
    {"functions=\"f = 1\"; " NODE, "expected '('"},
    {"functions=\"f(x) = x\"; a [op=delay, cycles=\"f(1, 2)\"]", "has 2 arguments; give it 1"},
    {"functions=\"half(x) = x\"; a [op=delay, cycles=\"hafl(1)\"]", "did you mean 'half'"},
    {"params=\"N = 1\"; functions=\"f() = N\"; a [op=delay, cycles=\"f()\"]",
     "sees only its arguments"},
    {"operation=yes; " NODE, "write true or false"},
    {"include=tile_ordre; " NODE, "did you mean 'tile_order'"},
    {"a [op=launch, workload=gemm, with=dtype]", "'dtype' is passed on, and this graph has no"},
    {"a [op=launch, workload=gemm, with=A]", "needs one of this graph's tensors"},
    {"a [op=launch, workload=gemm, also=\"MM = 1\"]", "unknown parameter 'MM'"},
    {"grid=\"i < 2\"; " NODE "; b [op=delay, cycles=1]; a -> b [when=i]", "use parameters only"},
    {"grid=\"i < 2\"; a [op=delay, cycles=1, by=\"i ? x : y\"]", "the condition in `by` depends"},
    {"a [op=delay, cycles=1, by=\"x + 1\"]", "`by` needs a group"},
    {"a [op=delay, cycles=1, by=\"x; y\"]", "only a barrier"},
    {"warps=\"math = 4\"; a [op=delay, cycles=1, by=\"1 ? math : maht\"]", "did you mean 'math'"},
    {"a [op=copy, tile=8, split=k]", "unknown split 'k'"},
    {"subgraph { take=\"t < 4\"; order=\"a(t+1)\"; " NODE " }", "cannot run ahead in a `take`"},
    {"subgraph { for=\"t < 4\"; order=a; a [op=launch, workload=gemm] }", "groups of a kernel"}};

START_TEST(mistakes_name_their_line) {
    const char *message =
        failure_of("h100", text_of("digraph {\n%s\n}", mistakes[_i][0]), "", TILESIM_BAD_INPUT);
    ASSERT_HAS(message, "test.dot:2: ");
    ASSERT_HAS(message, mistakes[_i][1]);
}

TESTS("notation") {
    tcase_add_loop_test(tests, functions_give_their_values, 0, COUNT(calls));
    tcase_add_test(tests, a_function_divides_alike_in_ops);
    tcase_add_test(tests, functions_cannot_grow_without_bound);
    tcase_add_test(tests, the_shipped_tile_order_goes_through_bands);
    tcase_add_test(tests, includes_are_found_beside_the_file_and_read_once);
    tcase_add_test(tests, a_fault_in_an_include_names_both_files);
    tcase_add_test(tests, the_builder_takes_the_same_notation);
    tcase_add_test(tests, a_bare_name_passes_itself_on);
    tcase_add_loop_test(tests, a_range_names_the_parameter, 0, COUNT(ranges));
    tcase_add_test(tests, an_edge_may_depend_on_parameters);
    tcase_add_test(tests, by_may_depend_on_parameters);
    tcase_add_test(tests, split_may_depend_on_parameters);
    tcase_add_test(tests, an_order_replaces_ahead_and_edges);
    tcase_add_test(tests, an_explanation_has_the_orders);
    tcase_add_test(tests, an_order_places_loops_and_barriers);
    tcase_add_loop_test(tests, a_bad_order_is_refused, 0, COUNT(bad_orders));
    tcase_add_loop_test(tests, mistakes_name_their_line, 0, COUNT(mistakes));
}
