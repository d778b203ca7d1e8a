/* `tilesim cuda`: each distinct launch that the program made is a graph, which is run like any
 * other. */
#include "study/cuda.h"

#include "run/run.h"
#include "study/pool.h"
#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tilesim/study.h>

/* Below this share of an SM's threads, a kernel that keeps no unit busy is told of its occupancy.
 */
#define LOW_OCCUPANCY 0.5

typedef struct {
    ts_cuda_run run;
    tilesim_options for_launches;
    tilesim_report **reports; /* per launch; NULL for one that the GPU cannot run */
    tilesim_error **reasons;
} study;

static ts_phrase file_name_of(const json_t *launch, size_t index) {
    ts_phrase name = ts_phrase_of("%02zu_%.40s", index + 1, ts_text_at(launch, "kernel"));
    for (char *c = name.text; *c; c++)
        *c = (char)(ts_is_digit(*c) || (ts_is_letter(*c) && (unsigned char)*c < 128) ? *c : '_');
    return ts_phrase_of("%s.dot", name.text);
}

static tilesim_status simulate(void *context, int64_t index, tilesim_error **error) {
    study *self = context;
    const json_t *launch = json_array_get(self->run.launches, (size_t)index);
    tilesim_graph *graph = NULL;
    tilesim_result *result = NULL;
    tilesim_error **reason = &self->reasons[index];
    tilesim_status status = tilesim_graph_parse(
        ts_text_at(launch, "graph"), file_name_of(launch, (size_t)index).text, &graph, reason);
    if (status == TILESIM_OK)
        status = tilesim_simulate(graph, &self->run.arch, &self->for_launches, &result, reason);
    if (status == TILESIM_OK)
        status =
            tilesim_result_report(result, TILESIM_DETAIL_SUMMARY, &self->reports[index], reason);
    tilesim_result_destroy(result);
    tilesim_graph_destroy(graph);
    return status == TILESIM_NO_MEMORY ? TS_NO_MEMORY() : TILESIM_OK;
}

static tilesim_status save(ts_cuda_run *run, const char *folder, size_t index,
                           tilesim_error **error) {
    const json_t *launch = json_array_get(run->launches, index);
    const char *path = ts_cuda_path(run, folder, file_name_of(launch, index).text);
    tilesim_output *output = NULL;
    TS_NEED(path);
    tilesim_status status = tilesim_output_create(path, &output, error);
    if (status == TILESIM_OK)
        status = tilesim_output_commit(output, ts_text_at(launch, "graph"), error);
    tilesim_output_destroy(output);
    return status;
}

static void put_finding(ts_doc findings, const char *kind, ts_phrase text) {
    ts_doc finding = ts_put_object(findings, NULL);
    ts_put_text(finding, "kind", kind);
    ts_put_text(finding, "source", "");
    ts_put_text(finding, "text", text.text);
}

/* Those that follow from the launch's shape. The stand-in has found those of its code. */
static void add_findings(ts_doc findings, const json_t *result, const tilesim_arch *arch,
                         double occupancy) {
    double ctas = ts_number_at(result, "ctas"), sms = ts_arch_number(arch, TS_KEY_SM_COUNT);
    if (ctas < sms)
        put_finding(findings, "small_grid",
                    ts_phrase_of(
                        "The grid has %.0f block%s for %.0f SMs. Use more blocks, or smaller ones.",
                        ctas, ctas == 1 ? "" : "s", sms));
    else if (occupancy < LOW_OCCUPANCY && ts_number_at(result, "waves") > 1 &&
             ts_equal(ts_text_at(result, "bottleneck"), "latency"))
        put_finding(
            findings, "occupancy",
            ts_phrase_of(
                "Occupancy is %.0f%%, which is too low to hide latency. It is limited by %s.",
                100 * occupancy, ts_text_at(result, "occupancy/limit")));
}

static void copy_keys(ts_doc row, const json_t *from, const char *const *keys) {
    for (; *keys; keys++) {
        json_t *value = json_object_get(from, *keys);
        if (json_is_real(value) && !ts_equal(*keys, "time_us") && !ts_equal(*keys, "waves"))
            ts_put_number(row, *keys, round(json_real_value(value)));
        else
            ts_put_json(row, *keys, json_incref(value ? value : json_null()));
    }
}

static void put_launch(ts_doc row, const study *self, size_t index) {
    const json_t *launch = json_array_get(self->run.launches, index),
                 *result = self->reports[index]->json;
    double occupancy = ts_number_at(result, "ctas_per_sm") *
                       ts_number_at(result, "occupancy/threads") /
                       ts_arch_number(&self->run.arch, TS_KEY_SM_THREADS);
    copy_keys(
        row, launch,
        (const char *const[]){"kernel", "symbol", "grid", "block", "count", "count_run", NULL});
    copy_keys(row, result,
              (const char *const[]){"time_us", "dram_read_bytes", "dram_write_bytes", "bottleneck",
                                    "waves", "utilization", NULL});
    copy_keys(row, launch,
              (const char *const[]){"fidelity", "f32_flops", "f64_flops", "written_flops",
                                    "tensor_flops", "warp_instructions", "issued_instructions",
                                    "registers", "shared_bytes", "ctas_run", NULL});
    ts_put_number(row, "occupancy", occupancy);
    ts_put_format(row, "shape", "%.0fx%.0fx%.0f of %.0fx%.0fx%.0f", ts_number_at(launch, "grid/0"),
                  ts_number_at(launch, "grid/1"), ts_number_at(launch, "grid/2"),
                  ts_number_at(launch, "block/0"), ts_number_at(launch, "block/1"),
                  ts_number_at(launch, "block/2"));
    /* The run's own sentence on latency names a line of the graph, which the user has not seen. */
    ts_put_text(row, "explanation",
                ts_equal(ts_text_at(result, "bottleneck"), "latency")
                    ? "Bound by latency: no unit is kept busy."
                    : ts_text_at(result, "explanation"));
    if (self->run.options->texts[TS_OPTION_SAVE])
        ts_put_text(row, "graph", file_name_of(launch, index).text);
    add_findings(ts_put_json(row, "findings", json_deep_copy(json_object_get(launch, "findings"))),
                 result, &self->run.arch, occupancy);
}

static void put_ending(ts_doc doc, ts_doc warnings, const ts_cuda_run *run, bool is_all_exact) {
    bool has_failed = run->status && !run->was_cancelled && !json_array_size(run->faults);
    for (size_t i = 0; i < json_array_size(run->warnings); i++)
        is_all_exact &=
            !ts_starts_with(json_string_value(json_array_get(run->warnings, i)), "Stale");
    if (run->was_cancelled)
        ts_put_text(warnings, NULL,
                    "The program was interrupted, so its counts of launches are incomplete.");
    else if (has_failed)
        ts_put_format(warnings, NULL, "The program ended with %s %d.%s",
                      WIFEXITED(run->status) ? "status" : "signal",
                      WIFEXITED(run->status) ? WEXITSTATUS(run->status) : WTERMSIG(run->status),
                      is_all_exact
                          ? ""
                          : " That may be its own check of stale data; --exact runs all of it.");
    ts_put_flag(doc, "interrupted", run->was_cancelled);
    ts_put_flag(doc, "program_failed", has_failed && is_all_exact);
}

static void put_report(ts_doc doc, const study *self) {
    const ts_cuda_run *run = &self->run;
    double total_us = 0;
    bool is_all_exact = true;
    ts_put_text(doc, "arch", run->arch.name.text);
    ts_doc launches = ts_put_array(doc, "launches"),
           warnings = ts_put_json(doc, "warnings", json_copy(run->warnings)),
           faults = ts_put_json(doc, "faults", json_copy(run->faults));
    for (size_t i = 0; i < json_array_size(run->launches); i++) {
        const json_t *launch = json_array_get(run->launches, i);
        is_all_exact &= ts_equal(ts_text_at(launch, "fidelity"), "exact");
        if (!self->reports[i]) {
            ts_put_format(faults, NULL, "kernel %s has no time: %s", ts_text_at(launch, "kernel"),
                          tilesim_error_message(self->reasons[i]));
            continue;
        }
        put_launch(ts_put_object(launches, NULL), self, i);
        total_us += ts_number_at(launch, "count") * ts_number_at(self->reports[i]->json, "time_us");
    }
    ts_put_number(doc, "time_us", total_us);
    put_ending(doc, warnings, run, is_all_exact);
}

/* The launches' runs take the clock, and are sampled as usual: "exact" is for the interpreter.
 * Those of an interrupted program are still wanted, so they are not cancelled. */
static void choose_options(study *self) {
    const tilesim_options *given = self->run.options;
    tilesim_options *own = &self->for_launches;
    own->texts[TS_OPTION_LAUNCH] = "once";
    own->numbers[TS_OPTION_LAUNCH] = TS_LAUNCH_ONCE;
    const ts_option kept[] = {TS_OPTION_CLOCK, TS_OPTION_JOBS};
    for (int i = 0; i < TS_COUNT(kept); i++) {
        own->texts[kept[i]] = given->texts[kept[i]];
        own->numbers[kept[i]] = given->numbers[kept[i]];
    }
}

static tilesim_status run_study(study *self, const char *const *command, ts_doc doc,
                                tilesim_error **error) {
    ts_cuda_run *run = &self->run;
    const char *folder = run->options->texts[TS_OPTION_SAVE];
    TS_TRY(ts_arch_override(&run->arch, &run->options->overrides, error));
    if (folder && mkdir(folder, 0777) && !ts_is_folder(folder))
        return TS_FAIL(TILESIM_SYSTEM, TS_NOWHERE,
                       "cannot make the folder %s: %s; name another with --save", folder,
                       strerror(errno));
    TS_TRY(ts_cuda_execute(run, command, error));
    TS_TRY(ts_cuda_read_records(run, error));
    if (!run->has_loaded && run->was_cancelled)
        return TS_CANCELLED();
    if (!run->has_loaded)
        return TS_BAD(TS_NOWHERE,
                      "%s did not load the CUDA runtime, so it has the static one or none; build "
                      "it again with NVCC_APPEND_FLAGS='-cudart shared'",
                      *command);
    size_t count = json_array_size(run->launches);
    for (size_t i = 0; folder && i < count; i++)
        TS_TRY(save(run, folder, i, error));
    TS_NEW(&run->arena, self->reports, count);
    TS_NEW(&run->arena, self->reasons, count);
    choose_options(self);
    TS_TRY(ts_run_jobs(&self->for_launches,
                       &(ts_jobs){.count = (int64_t)count, .run = simulate, .context = self},
                       error));
    ts_put_text(doc, "program", *command);
    put_report(doc, self);
    return TILESIM_OK;
}

tilesim_status tilesim_cuda(const char *const *command, const tilesim_arch *arch,
                            const tilesim_options *options, tilesim_report **report,
                            tilesim_error **error) {
    study self = {.run = {.options = ts_options_or_defaults(options), .arch = *arch}};
    ts_doc doc;
    tilesim_status status = ts_report_begin("cuda", report, &doc, error);
    if (status == TILESIM_OK)
        status = run_study(&self, command, doc, error);
    for (size_t i = 0; self.reasons && i < json_array_size(self.run.launches); i++) {
        tilesim_report_destroy(self.reports[i]);
        tilesim_error_destroy(self.reasons[i]);
    }
    ts_cuda_clean_up(&self.run);
    json_decref(self.run.launches);
    json_decref(self.run.warnings);
    json_decref(self.run.faults);
    ts_arena_release(&self.run.arena);
    return ts_report_end(status, report, error);
}
