#include "support/support.h"

#include <stdarg.h>
#include <unistd.h>

typedef enum { TEXT, PATH, REPORT, GRAPH, ARCH, OPTIONS } kind;

static struct kept {
    kind kind;
    void *object;
} * kept;
static size_t kept_count;

static void *keep(kind what, void *object) {
    struct kept *more = realloc(kept, (kept_count + 1) * sizeof *kept);
    if (!more)
        abort();
    kept = more;
    kept[kept_count++] = (struct kept){what, object};
    return object;
}

void release_kept(void) {
    while (kept_count) {
        struct kept each = kept[--kept_count];
        if (each.kind == PATH)
            remove(each.object);
        else if (each.kind == TEXT)
            free(each.object);
        else if (each.kind == REPORT)
            tilesim_report_destroy(each.object);
        else if (each.kind == GRAPH)
            tilesim_graph_destroy(each.object);
        else if (each.kind == ARCH)
            tilesim_arch_destroy(each.object);
        else
            tilesim_options_destroy(each.object);
    }
    free(kept);
    kept = NULL;
}

tilesim_report *keep_report(tilesim_report *report) {
    return keep(REPORT, report);
}
tilesim_graph *keep_graph(tilesim_graph *graph) {
    return keep(GRAPH, graph);
}
char *keep_text(char *text) {
    return keep(TEXT, text);
}

const char *keep_message(tilesim_error *error) {
    const char *message = text_of("%s", tilesim_error_message(error));
    tilesim_error_destroy(error);
    return message;
}

const char *text_of(const char *pattern, ...) {
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    va_list arguments;
    va_start(arguments, pattern);
    vfprintf(stream, pattern, arguments);
    va_end(arguments);
    fclose(stream);
    return keep_text(text);
}

const char *temporary_file(const char *name, const char *content) {
    const char *folder =
        keep(PATH, mkdtemp((char *)text_of("%s/tilesim-XXXXXX",
                                           getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp")));
    return file_beside(text_of("%s/", folder), name, content);
}

const char *file_beside(const char *other, const char *name, const char *content) {
    const char *path =
        keep(PATH, (char *)text_of("%.*s/%s", (int)(strrchr(other, '/') - other), other, name));
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    fputs(content, file);
    fclose(file);
    return path;
}

const char *content_of(const char *path) {
    char *text = NULL;
    size_t room = 0;
    FILE *file = fopen(path, "rb");
    ck_assert_ptr_nonnull(file);
    bool empty = getdelim(&text, &room, 0, file) < 0;
    fclose(file);
    keep_text(text);
    return empty ? "" : text;
}

tilesim_options *options_of(const char *words) {
    tilesim_options *options;
    ASSERT_OK(tilesim_options_create(&options, &error));
    char *rest;
    for (char *word = strtok_r((char *)text_of("%s", words), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        char *equals = strchr(word, '=');
        const char *value = equals ? equals + 1 : "true";
        if (equals)
            *equals = 0;
        if (word[0] == '-')
            ASSERT_OK(tilesim_options_set(options, word + 2, value, &error));
        else
            ASSERT_OK((strchr(word, '.') ? tilesim_options_override
                                         : tilesim_options_define)(options, word, value, &error));
    }
    return keep(OPTIONS, options);
}

tilesim_arch *arch_of(const char *name) {
    tilesim_arch *arch;
    ASSERT_OK(tilesim_arch_load(name, &arch, &error));
    return keep(ARCH, arch);
}

tilesim_status load_graph(const char *workload, tilesim_graph **graph, tilesim_error **error) {
    return strchr(workload, '{') ? tilesim_graph_parse(workload, "test.dot", graph, error)
                                 : tilesim_graph_load(workload, graph, error);
}

static tilesim_graph *graph_of(const char *workload) {
    tilesim_graph *graph;
    ASSERT_OK(load_graph(workload, &graph, &error));
    return keep_graph(graph);
}

const tilesim_report *report_of(study *run_study, const char *arch, const char *workload,
                                const char *words) {
    tilesim_report *report;
    ASSERT_OK(run_study(graph_of(workload), arch_of(arch), options_of(words), &report, &error));
    return keep_report(report);
}

const char *written(const tilesim_report *report, tilesim_format format) {
    char *text;
    ASSERT_OK(tilesim_report_write(report, format, &text, &error));
    return keep_text(text);
}

const char *completed(const char *arch, const char *workload, const char *words) {
    char *text;
    ASSERT_OK(
        tilesim_graph_write(graph_of(workload), arch_of(arch), options_of(words), &text, &error));
    return keep_text(text);
}

double number(const tilesim_report *report, const char *path) {
    double value = tilesim_report_number(report, path);
    ck_assert_msg(!isnan(value), "no number at %s", path);
    return value;
}

static tilesim_status simulate(const tilesim_graph *graph, const tilesim_arch *arch,
                               const tilesim_options *options, tilesim_report **report,
                               tilesim_error **error) {
    static const char *const units[] = {"issue", "tensor",     "fma",       "alu",    "sfu",
                                        "fp64",  "shared",     "tmem",      "tma",    "cp_async",
                                        "port",  "store_port", "in_flight", "noc",    "fabric",
                                        "l2",    "dram",       "nvlink",    "network"};
    tilesim_result *result;
    tilesim_status status = tilesim_simulate(graph, arch, options, &result, error);
    if (status != TILESIM_OK)
        return status;
    for (int i = 0; i < COUNT(units); i++)
        ck_assert_double_le(tilesim_result_utilization(result, units[i]), 1 + 1e-9);
    status = tilesim_result_report(result, TILESIM_DETAIL_SUMMARY, report, error);
    tilesim_result_destroy(result);
    return status;
}

/* Idle is what the nodes leave of the time that the CTAs were resident, so it is below 0 if they
 * take more. */
static void assert_group_fits(const tilesim_report *report, int group) {
    static const char *const parts[] = {"working", "waiting_for_data", "waiting_on_order",
                                        "waiting_for_unit", "idle"};
    for (int i = 0; i < COUNT(parts); i++)
        ck_assert_double_ge(number(report, text_of("groups/%d/%s", group, parts[i])), -1e-9);
}

const tilesim_report *run(const char *arch, const char *workload, const char *words) {
    static const char *const counted[] = {"flops",         "padded_flops",   "vector_flops",
                                          "l2_read_bytes", "l2_write_bytes", "node_executions",
                                          "ctas"};
    const tilesim_report *report = report_of(simulate, arch, workload, words),
                         *counts = report_of(tilesim_count, arch, workload, words);
    ck_assert(strcmp(written(report, TILESIM_FORMAT_JSON),
                     written(report_of(simulate, arch, workload, words), TILESIM_FORMAT_JSON)) ==
              0);
    for (int i = 0; i < COUNT(counted); i++)
        ck_assert_msg(fabs(number(report, counted[i]) - number(counts, counted[i])) <=
                          1e-12 * number(counts, counted[i]),
                      "%s of %.40s: simulated %.17g, counted %.17g", counted[i], workload,
                      number(report, counted[i]), number(counts, counted[i]));
    ck_assert_double_le(number(report, "flops"), number(report, "padded_flops"));
    ck_assert_double_le(number(report, "dram_read_bytes"),
                        2 * number(report, "l2_read_bytes") + number(report, "l2_write_bytes"));
    if (!tilesim_report_text(report, "explanation"))
        return report;
    ck_assert_double_le(number(report, "dram_tb_per_s"),
                        number(report, "peak_dram_tb_per_s") * (1 + 1e-9));
    if (!tilesim_report_text(report, "longest_launch"))
        ck_assert_double_le(number(report, "tflops_per_s"),
                            number(report, "peak_tflops_per_s") * (1 + 1e-9));
    for (int group = 0; group < (int)number(report, "groups"); group++)
        assert_group_fits(report, group);
    return report;
}

double cycles_of(const char *arch, const char *workload, const char *words) {
    return number(run(arch, workload, words), "cycles");
}

const char *failure_of(const char *arch, const char *workload, const char *words,
                       tilesim_status expected) {
    tilesim_graph *graph;
    tilesim_result *result = NULL;
    tilesim_error *error = NULL;
    tilesim_status status = load_graph(workload, &graph, &error);
    if (status == TILESIM_OK)
        status =
            tilesim_simulate(keep_graph(graph), arch_of(arch), options_of(words), &result, &error);
    ck_assert_msg(status == expected, "status %d for %s: %s", status, workload,
                  tilesim_error_message(error));
    ck_assert_ptr_null(result);
    return keep_message(error);
}
