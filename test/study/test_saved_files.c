/* Tables and other files as people and their tools save them. */
#include "support/support.h"

static const tilesim_report *compared(const char *first, const char *second) {
    tilesim_report *report;
    ASSERT_OK(tilesim_compare(temporary_file("a.csv", first), temporary_file("b.csv", second), NULL,
                              &report, &error));
    return keep_report(report);
}

static const tilesim_report *validated(const char *path, const char *words) {
    tilesim_report *report;
    ASSERT_OK(tilesim_validate((const char *const[]){path, NULL}, arch_of("h100"),
                               options_of(words), &report, &error));
    return keep_report(report);
}

/* Each table's first row is the case that is looked at. */
static const struct {
    const char *table;
    double value;
    bool warns;
} numbers[] = {
    {"case;time_us\na;10.125\nb;11.250\n", 10.125, true},
    {"case;time_us\na;10.125\nb;11.5\n", 10.125, false},
    {"case;time_us\na;10.125\nb;11,5\n", 10125, false},
    {"case;time_us\na;6,912\n", 6.912, false},
    {"case;time_us;note_cuda\na;6,912;12.4\n", 6.912, false},
    {"case;time_us;share\na;6,912;0.5\nb;12,5;0.5\n", 6.912, false},
    {"case;time_us;share\na;6,912;0.5\n", 6912, true},
    {"case,time_us,note_cuda\na,6.912,\"12,4\"\n", 6.912, false},
    {"case,time_us\na,\"6,912\"\n", 6912, true},
    {"case\ttime_us\na\t6,912\nb\t0,912\n", 6.912, false},
    {"case\ttime_us\na\t6,912\nb\t1,000,000\n", 6912, false},
    {"case;time_us\na;6,912\nb;1,5\nc;1.5\n", 6.912, true},
    {"case;time_us\na;1.234,5\nb;1.5\n", 1234.5, false},
    {"case;time_us\na;1 234,5\n", 1234.5, false},
    {"case;time_us\na;1'234.5\n", 1234.5, false},
    {"case;time_us\na;2,5E+03\n", 2500, false},
    {"case;cycles\na;13.500\n", 13500, false},
    {"case,cycles\na,\"13,500\"\n", 13500, false},
    {"case,cycles\na,13500 cycles\n", 13500, false},
    {"case,time_us\na,10.1 us\n", 10.1, false},
    {"case;time_us\na;10,1\u00b5s\n", 10.1, false},
    {"case,time_us\na,1.5 ms\n", 1500, false},
    {"case,time_us\na,\"1,500.0 ns\"\n", 1.5, false},
    {"case,time_us\na,3\nb,4 ticks\n", 3, true},
    {"case,time_us\na,3\nb,timeout\n", 3, false},
};

START_TEST(a_number_is_read_by_its_column) {
    const tilesim_report *report = compared(numbers[_i].table, "case,time_us,cycles\na,1,1\n");
    ck_assert_double_eq(number(report, "cases/0/median_a"), numbers[_i].value);
    ck_assert_double_eq(number(report, "warnings"), numbers[_i].warns);
}

START_TEST(a_doubt_names_both_readings) {
    const tilesim_report *report =
        validated(temporary_file("t.csv", "workload;time_us\none_tile;10.125\n"), "");
    ASSERT_HAS(tilesim_report_text(report, "warnings/0"),
               "t.csv:2: time_us is '10.125', which is read as 10.125 but may mean 10125");
}

START_TEST(notes_come_back_as_they_were) {
    const char *row = "one_tile,6.9,\"128,256\",535.104.05,128 256,1'000,007,1.50,2e3,-5";
    const char *table = text_of(
        "workload,time_us,note_a,note_b,note_c,note_d,note_e,note_f,note_g,note_h\n%s\n", row);
    ASSERT_HAS(written(validated(temporary_file("t.csv", table), ""), TILESIM_FORMAT_CSV), row);
}

START_TEST(a_labelled_row_with_no_time_is_a_failure) {
    const tilesim_report *report = compared(
        "note_run,case,time_us\n#1,a,\n#2,a,5\n#3,a,timeout\n#4,a,6\n#5 was slow, so redo\n",
        "case,time_us\na,1\n");
    ck_assert_double_eq(number(report, "cases"), 1);
    ck_assert_double_eq(number(report, "cases/0/failure_rate_a"), 0.5);
}

static const struct {
    const char *heading, *hashed, *other;
    int rows;
} hashes[] = {{"note_run", "#1", "second", 2}, {"note_run", "# slow", "2", 2},
              {"case", "#1", "#2", 2},         {"case", "#N/A", "b", 2},
              {"M", "#REF!", "2", 2},          {"M", "#1024", "2048", 1},
              {"case", "#a", "b", 1}};

START_TEST(a_hash_begins_a_comment_only_where_it_is_no_value) {
    const char *table = text_of("%s,time_us\n# a remark, with a comma\n%s,5\n%s,6\n",
                                hashes[_i].heading, hashes[_i].hashed, hashes[_i].other);
    ck_assert_double_eq(number(compared(table, "time_us\n1\n"), "cases/0/samples_a"),
                        hashes[_i].rows);
}

START_TEST(an_extra_cell_is_refused) {
    tilesim_report *report;
    tilesim_error *error = NULL;
    const char *table = temporary_file("a.csv", "case,time_us\na,990\na,1,210.5\n");
    ck_assert_int_eq(tilesim_compare(table, table, NULL, &report, &error), TILESIM_BAD_INPUT);
    ASSERT_HAS(keep_message(error), "a.csv:3: the row has 3 cells and the header 2");
}

START_TEST(a_comment_takes_in_no_rows) {
    tilesim_report *report;
    tilesim_error *error = NULL;
    const char *table =
        temporary_file("a.csv", "case,time_us\n# slow,\"cold\na,5\n# so called\"\na,6\n");
    ck_assert_int_eq(tilesim_compare(table, table, NULL, &report, &error), TILESIM_BAD_INPUT);
    ASSERT_HAS(keep_message(error), "a.csv:2: this comment opens a quote");
}

START_TEST(a_case_is_its_numbers_however_spelt) {
    const char *plain = "M,share,time_us\n1024,0.5,1\n";
    ck_assert_double_eq(
        number(compared("M,share,time_us\n1024.0,0.50,2\n1.024E+03,0.50,2\n", plain), "cases"), 1);
    ck_assert_double_eq(
        number(compared("release,time_us\n1.1,2\n1.10,3\n", "release,time_us\n1.10,1\n"), "cases"),
        2);
}

START_TEST(a_column_of_remarks_is_told_its_name) {
    const char *table =
        temporary_file("t.csv", "workload,time_us,Remarks\none_tile,2,\none_tile,2,checked\n");
    ASSERT_HAS(written(validated(table, ""), TILESIM_FORMAT_TEXT), "call it note_Remarks");
}

/* The note of a one-row table, in the given bytes and with each ASCII byte widened as `wide` says.
 */
static const struct {
    const char *mark, *wide, *note, *expected;
    size_t note_bytes;
} encodings[] = {
    {"", "c",
     "\x93"
     "cold\x94 \x96 5\x80",
     "\u201ccold\u201d \u2013 5\u20ac", 11},
    {"", "c", "\xB5", "\u00b5", 1},
    {"", "c", "\xE9\xE8\x81", "\u00e9\u00e8\xC2\x81", 3},
    {"", "c", "the \xC3\x97 of the rest of the run", "the \u00d7 of the rest of the run", 29},
    {"\xEF\xBB\xBF", "c", "\xE4\xB8\xAD", "\u4e2d", 3},
    {"\xFF\xFE", "c0", "\x2D\x4E\x3D\xD8\x00\xDE", "\u4e2d\U0001F600", 6},
    {"\xFE\xFF", "0c", "\x4E\x2D", "\u4e2d", 2},
    {"", "c0", "\x2D\x4E", "\u4e2d", 2},
    {"", "0c", "\x4E\x2D", "\u4e2d", 2},
    {"\xFF\xFE", "c0", "x\0\n\0\n", "x", 5}};

START_TEST(text_is_decoded) {
    const char *path = temporary_file("t.csv", "");
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    fputs(encodings[_i].mark, file);
    for (const char *c = "workload,time_us,note_a\r\none_tile,2,"; *c; c++)
        for (const char *byte = encodings[_i].wide; *byte; byte++)
            fputc(*byte == 'c' ? *c : 0, file);
    fwrite(encodings[_i].note, 1, encodings[_i].note_bytes, file);
    fclose(file);
    const tilesim_report *report = validated(path, "");
    ck_assert_str_eq(tilesim_report_text(report, "rows/0/cells/note_a"), encodings[_i].expected);
    ck_assert_double_eq(number(report, "rows"), 1);
}

/* A detector that looks at the start of a file, or at its letters' statistics, misreads these. */
START_TEST(a_late_or_lone_western_character_is_decoded) {
    static const char *const notes[][2] = {{"5 \xB5s", "5 \u00b5s"},
                                           {"\x93hot\x94", "\u201chot\u201d"},
                                           {"\xE9\xE9\xE9\xE9", "\u00e9\u00e9\u00e9\u00e9"},
                                           {"at the 40 \u00b0C of it", "at the 40 \u00b0C of it"},
                                           {"Jos\xE9", "Jos\u00e9"},
                                           {"128\xD7", "128\u00d7"}};
    const char *table = text_of("workload,time_us,note_a,note_b\none_tile,2,%0*d,%s%s",
                                _i % 2 ? 9000 : 1, 0, notes[_i / 4][0], _i & 2 ? "\n" : "");
    const tilesim_report *report = validated(temporary_file("t.csv", table), "");
    ck_assert_str_eq(tilesim_report_text(report, "rows/0/cells/note_b"), notes[_i / 4][1]);
}

START_TEST(wide_and_summed_profiles_are_read) {
    const char *table =
        "\"Kernel Name\",\"Invocations\",\"Metric Name\",\"Metric "
        "Unit\",\"Minimum\",\"Maximum\",\"Average\"\n"
        "\"mine\",\"3\",\"Elapsed Cycles\",\"cycle\",\"13,000.00\",\"14,500.00\",\"13,500.00\"\n";
    if (_i) {
        static char headings[30000], cells[15000];
        for (int i = 0, at = 0; i < 2200; i++) {
            at += snprintf(headings + at, 16, "\"sm__%d\",", i);
            memcpy(cells + 6 * i, "\"1.5\",", 7);
        }
        table =
            text_of("==PROF== Connected\n%s\"Kernel "
                    "Name\",\"gpc__cycles_elapsed.max\"\n%s\"\",\"cycle\"\n%s\"mine\",\"13,500\"\n",
                    headings, cells, cells);
    }
    const tilesim_report *report =
        validated(temporary_file("ncu.csv", table), "--kernel=mine --workload=one_tile");
    ck_assert_double_eq(number(report, "rows/0/measured"), 13500);
}

static const struct {
    const char *graph, *words, *warning;
} slips[] = {
    {"digraph { registers=\"acc: f32[8, 8]\"; s [op=store, reads=acc] }", "",
     "'s' reads acc, which nothing writes"},
    {"gemm_hopper", "M=2^10", "in M=2^10, ^ is C's exclusive or"},
    {"digraph { params=\"N = 10 ^ 3\"; a [op=delay, cycles=N] }", "",
     "in `params`, ^ is C's exclusive or"},
    {"gemm_hopper", "M=128 l2.size=50", "l2.size is 50 bytes"},
    {"digraph { node [label=\"\\N\"]; subgraph { for=\"k < 2\"; b [op=delay, cycles=1] } a "
     "[op=delay, cycles=1] }",
     "", "Graphviz seems to have written this"},
    {"digraph { grid=\"i2 < 4\"; doc=\"2^10\"; a [op=delay, cycles=1, when=\"i2 ^ 1\"] }", "",
     NULL},
    {"gemm_hopper", "M=128 l2.size=50MiB dram.least_run=64", NULL},
    {"digraph { node [label=\"\\N\"]; subgraph { for=\"k < 2\"; b [op=delay, cycles=1] } }", "",
     NULL}};

START_TEST(a_likely_slip_is_warned_of) {
    const tilesim_report *reports[] = {
        run("h100", slips[_i].graph, slips[_i].words),
        report_of(tilesim_warnings, "h100", slips[_i].graph, slips[_i].words)};
    for (int i = 0; i < COUNT(reports); i++) {
        ck_assert_double_eq(number(reports[i], "warnings"), slips[_i].warning != NULL);
        if (slips[_i].warning)
            ASSERT_HAS(tilesim_report_text(reports[i], "warnings/0"), slips[_i].warning);
    }
}

START_TEST(a_size_with_no_unit_in_a_file_is_warned_of) {
    const char *arch = temporary_file("mine.yaml", "base: h100\nl2:\n  size: 50\n");
    ASSERT_HAS(tilesim_report_text(run(arch, "one_tile", ""), "warnings/0"), "l2.size is 50 bytes");
}

static const char *const conditional_nodes[][2] = {
    {"op=vector, reads=x, writes=x", "op=vector, reads=x, writes=x"},
    {"op=load, by=p, writes=a", "op=vector, by=c, reads=a"},
    {"op=mma, reads=\"a; a\", writes=x", "op=mma, reads=\"a; a\", writes=x"}};

/* An edge against the file's order turns the shortcut off, and that between y and z changes no
 * time. */
static const char *conditional_graph(int kind, int nodes, bool is_plain) {
    const char *graph = text_of("digraph { warps=\"p = 4; c = 4; idle = 1\"; node [by=c]; "
                                "registers=\"x: f32[64, 64]\"; shared=\"a: bf16[64, 64]\"; "
                                "y [op=delay, by=idle, cycles=0]; z [op=delay, by=idle, cycles=0]; "
                                "%s; subgraph { for=\"k < 40\"\n",
                                is_plain ? "z -> y" : "y -> z");
    for (int i = 0; i < nodes; i++)
        graph = text_of("%sn%d [%s, when=\"hash(k, %d) %% (k + 1) == 0\"]\n", graph, i,
                        conditional_nodes[kind][i % 2], i);
    return text_of("%s} }", graph);
}

static int edges_of(const char *graph) {
    int edges = 0;
    for (const char *at = completed("h100", graph, ""); (at = strstr(at + 1, "->"));)
        edges++;
    return edges;
}

START_TEST(conditional_writes_have_few_edges_and_the_same_time) {
    const char *few = conditional_graph(_i, 200, false), *all = conditional_graph(_i, 200, true);
    ck_assert_int_lt(edges_of(few), 20 * 200);
    ck_assert_int_gt(edges_of(all), 40 * 200);
    ck_assert_double_eq(cycles_of("h100", few, "--exact"), cycles_of("h100", all, "--exact"));
}

TESTS("saved_files") {
    tcase_add_loop_test(tests, a_number_is_read_by_its_column, 0, COUNT(numbers));
    tcase_add_test(tests, a_doubt_names_both_readings);
    tcase_add_test(tests, notes_come_back_as_they_were);
    tcase_add_test(tests, a_labelled_row_with_no_time_is_a_failure);
    tcase_add_loop_test(tests, a_hash_begins_a_comment_only_where_it_is_no_value, 0, COUNT(hashes));
    tcase_add_test(tests, an_extra_cell_is_refused);
    tcase_add_test(tests, a_comment_takes_in_no_rows);
    tcase_add_test(tests, a_case_is_its_numbers_however_spelt);
    tcase_add_test(tests, a_column_of_remarks_is_told_its_name);
    tcase_add_loop_test(tests, text_is_decoded, 0, COUNT(encodings));
    tcase_add_loop_test(tests, a_late_or_lone_western_character_is_decoded, 0, 24);
    tcase_add_loop_test(tests, wide_and_summed_profiles_are_read, 0, 2);
    tcase_add_loop_test(tests, a_likely_slip_is_warned_of, 0, COUNT(slips));
    tcase_add_test(tests, a_size_with_no_unit_in_a_file_is_warned_of);
    tcase_add_loop_test(tests, conditional_writes_have_few_edges_and_the_same_time, 0,
                        COUNT(conditional_nodes));
}
