/* What is compiled into the library. */
#include "arch/arch.h"
#include "document/doc.h"
#include "frontend/dot.h"
#include "study/model_config.h"
#include "study/scores.h"
#include <string.h>

static void put_status(ts_doc row, bool validated) {
    ts_put_flag(row, "validated", validated);
    ts_put_text(row, "status", validated ? "validated" : "unvalidated");
}

static void put_param(ts_doc row, const ts_symbol *param) {
    enum { LONGEST_RULE = 32 };
    ts_put_text(row, "name", param->name);
    ts_put_text(row, "declaration", param->declaration);
    if (strlen(param->declaration) <= LONGEST_RULE + strlen(param->choices_text) &&
        !strchr(param->declaration, '\n'))
        ts_put_format(row, "summary", "%s%s%s", param->name, *param->declaration ? " " : "",
                      param->declaration);
    else
        ts_put_format(row, "summary", "%s (by rule)", param->name);
}

static tilesim_status put_workload(ts_doc rows, const char *name, const ts_source *from,
                                   const json_t *scores, tilesim_error **error) {
    tilesim_graph *graph;
    TS_TRY(ts_graph_load(name, from, TS_NOWHERE, &graph, error));
    ts_doc row = ts_put_object(rows, NULL);
    ts_put_text(row, "name", name);
    ts_put_text(row, "file", graph->source.path);
    ts_doc tables = ts_put_array(row, "tables");
    for (size_t i = 0; i < json_array_size(scores); i++)
        if (ts_is_score_of(json_array_get(scores, i), graph))
            ts_put_json(tables, NULL, json_incref(json_array_get(scores, i)));
    put_status(row, json_array_size(tables.json));
    ts_put_text(row, "description", graph->doc);
    ts_doc params = ts_put_array(row, "params");
    for (int i = 0; i < graph->param_count; i++)
        put_param(ts_put_object(params, NULL), &graph->symbols[i]);
    tilesim_graph_destroy(graph);
    return TILESIM_OK;
}

static bool has_table(const json_t *scores, const char *gpu) {
    for (size_t i = 0; i < json_array_size(scores); i++)
        if (ts_equal(ts_text_at(json_array_get(scores, i), "arch"), gpu))
            return true;
    return false;
}

static tilesim_status put_list(ts_arena *arena, ts_doc doc, const json_t *scores,
                               tilesim_error **error) {
    const ts_source shipped = {.path = "", .shipped = true};
    ts_doc gpus = ts_put_array(doc, "gpus"), workloads = ts_put_array(doc, "workloads"),
           models = ts_put_array(doc, "models");
    for (const ts_shipped_file *file = ts_shipped_files; file->path; file++) {
        const char *name;
        if (ts_is_of_kind(&ts_graph_files, file)) {
            TS_NEED(name = ts_shipped_name(arena, &ts_graph_files, file));
            TS_TRY(put_workload(workloads, name, &shipped, scores, error));
        } else if (ts_is_of_kind(&ts_model_files, file)) {
            TS_NEED(name = ts_shipped_name(arena, &ts_model_files, file));
            ts_put_text(ts_put_object(models, NULL), "name", name);
        } else if (ts_is_of_kind(&ts_arch_files, file) && !strstr(file->path, "/parts/")) {
            tilesim_arch arch;
            TS_NEED(name = ts_shipped_name(arena, &ts_arch_files, file));
            TS_TRY(ts_arch_load(name, &shipped, TS_NOWHERE, &arch, error));
            ts_doc row = ts_put_object(gpus, NULL);
            ts_put_text(row, "name", name);
            put_status(row, has_table(scores, name));
            ts_put_text(row, "description", arch.name.text);
        }
    }
    return TILESIM_OK;
}

tilesim_status tilesim_list(tilesim_report **report, tilesim_error **error) {
    ts_arena arena = {0};
    ts_doc doc;
    json_t *scores = NULL;
    tilesim_status status = ts_report_begin("list", report, &doc, error);
    if (status == TILESIM_OK)
        status = ts_read_scores(&scores, error);
    if (status == TILESIM_OK)
        status = put_list(&arena, doc, scores, error);
    json_decref(scores);
    ts_arena_release(&arena);
    return ts_report_end(status, report, error);
}
