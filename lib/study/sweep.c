/* A product of parameters and architecture keys, a line for each point. */
#include "document/doc.h"
#include "run/run.h"
#include "study/axis.h"
#include "study/pool.h"
#include "study/shard.h"
#include "study/trust.h"
#include <math.h>
#include <tilesim/study.h>

enum { MOST_REPORTED = 5000, MOST_TRIED_AS_BASE = 1000 };

typedef struct {
    ts_arena arena;
    const tilesim_options *options;
    ts_request request;
    ts_choices choices;
    ts_memo memo;
    ts_scores scores;
    ts_sweep_space space;
    ts_shard shard;
    ts_line_file file;
    int (*on_line)(void *context, const char *line);
    void *context;
    ts_doc columns, rows;
    double base_us;
    int64_t first_job;
    json_t *window[TS_JOB_WINDOW];
} sweeper;

static const char *const result_columns[] = {
    "time_us",         "cycles",           "speedup",   "clock_mhz",     "flops",   "tflops_per_s",
    "dram_read_bytes", "dram_write_bytes", "energy_j",  "bottleneck",    "choices", "status",
    "reason",          "active_cycles",    "validated", "expected_error"};

/* `changed` is NULL if no axis is of the GPU. */
static tilesim_status apply(ts_arena *arena, const ts_sweep_axis *axis, const char *value,
                            ts_request *request, tilesim_arch *changed, tilesim_error **error) {
    return axis->of_arch ? tilesim_arch_set(changed, axis->name, value, error)
                         : ts_request_define(arena, request, axis->name, value, TS_NOWHERE, error);
}

static tilesim_status simulate(const sweeper *state, ts_arena *arena, int64_t point,
                               tilesim_result **result, tilesim_error **error) {
    ts_request request;
    tilesim_arch *arch = NULL;
    TS_TRY(ts_request_copy(arena, &state->request, &request,
                           state->options->overrides.count ? &arch : NULL, error));
    for (const ts_sweep_axis *axis = state->space.axes;
         axis < TS_END(state->space.axes, state->space.count); axis++) {
        ts_phrase buffer;
        TS_TRY(apply(arena, axis, ts_sweep_value(axis, point, &buffer), &request, arch, error));
    }
    return ts_run(&request, result, error);
}

static void put_result(ts_doc row, const sweeper *state, const tilesim_result *result,
                       ts_trust trust) {
    double time_us = tilesim_result_time_us(result), flops = tilesim_result_flops(result);
    double values[] = {time_us,
                       tilesim_result_cycles(result),
                       (state->base_us ? state->base_us : time_us) / time_us,
                       tilesim_result_clock_mhz(result),
                       flops,
                       flops / time_us / 1e6,
                       tilesim_result_dram_read_bytes(result),
                       tilesim_result_dram_write_bytes(result),
                       tilesim_result_energy_j(result)};
    for (int i = 0; i < TS_COUNT(values); i++)
        ts_put_number(row, result_columns[i], values[i]);
    ts_put_text(row, "bottleneck", tilesim_result_bottleneck(result));
    ts_doc choices = ts_put_object(row, "choices");
    for (int l = -1; l < (result->graph->launches ? TS_MIN(result->pass.launch_count, 16) : 0);
         l++) {
        const ts_launch *launch = l < 0 ? NULL : &result->pass.launches[l];
        const tilesim_graph *graph = launch ? launch->kernel->graph : result->graph;
        for (int i = 0; i < graph->param_count; i++)
            if (graph->symbols[i].choice_count &&
                (!launch || result->pass.launch_count == 1 || !graph->symbols[i].value))
                ts_put_constant(choices,
                                ts_phrase_of("%s%s%s", launch ? launch->name : "",
                                             launch ? "/" : "", graph->symbols[i].name)
                                    .text,
                                (launch ? launch->kernel->scope.values : result->pass.params)[i]);
    }
    ts_put_text(row, "status", "ok");
    ts_put_number(row, "active_cycles", tilesim_result_active_cycles(result));
    if (state->choices.count)
        trust.verdict = TS_CHOICES_HELD;
    ts_put_validated(row, trust);
}

static tilesim_status make_row(const sweeper *state, int64_t point, json_t **json,
                               tilesim_error **error) {
    ts_arena arena = {0};
    tilesim_result *result = NULL;
    tilesim_error *why = NULL;
    tilesim_status status = simulate(state, &arena, point, &result, &why);
    ts_arena_release(&arena);
    ts_trust trust = {0};
    if (result)
        status = ts_judge(&state->scores, result, &trust, &why);
    if (ts_is_fatal(status)) {
        tilesim_result_destroy(result);
        ts_error_pass(error, why);
        return status;
    }
    bool failed = false;
    ts_doc row = { *json = json_object(), &failed};
    ts_put_number(row, "point", (double)point);
    for (const ts_sweep_axis *axis = state->space.axes;
         axis < TS_END(state->space.axes, state->space.count); axis++) {
        ts_phrase buffer;
        const char *value = ts_sweep_value(axis, point, &buffer);
        double number;
        if (ts_parse_number(value, &number))
            ts_put_number(row, axis->name, number);
        else
            ts_put_text(row, axis->name, value);
    }
    if (result) {
        put_result(row, state, result, trust);
    } else {
        ts_text reason = {0};
        for (const char *c = tilesim_error_message(why); *c; c++)
            ts_append(&reason, *c == '\n' ? ";" : c, 1);
        ts_put_text(row, "status", "infeasible");
        ts_put_text(row, "reason", ts_text_string(&reason));
        failed |= reason.failed;
        ts_text_release(&reason);
    }
    tilesim_result_destroy(result);
    tilesim_error_destroy(why);
    return failed ? TS_NO_MEMORY() : TILESIM_OK;
}

static bool writes_json(const sweeper *state) {
    return state->options->numbers[TS_OPTION_JSON];
}

static void print_line(const sweeper *state, const json_t *row, ts_text *line) {
    if (writes_json(state)) {
        ts_json_print(line, row, false);
        ts_puts(line, "\n");
    } else {
        ts_csv_print_row(line, state->columns.json, row);
    }
}

static tilesim_status emit(sweeper *state, const json_t *row, tilesim_error **error) {
    ts_text line = {0};
    print_line(state, row, &line);
    tilesim_status status = TILESIM_OK;
    if (line.failed)
        status = TS_NO_MEMORY();
    else if (state->file.path.data)
        status = ts_line_file_add(&state->file, line.data, error);
    else if (state->on_line && state->on_line(state->context, line.data))
        status =
            TS_FAIL(TILESIM_SYSTEM, TS_NOWHERE,
                    "cannot write a row: the output is closed or full; write to a file with room");
    ts_text_release(&line);
    return status;
}

static int64_t point_of(const sweeper *state, int64_t job) {
    return (state->first_job + job) * state->shard.size + state->shard.rank;
}

static tilesim_status run_point(void *context, int64_t job, tilesim_error **error) {
    sweeper *state = context;
    json_t **row = &state->window[job % TS_JOB_WINDOW];
    return *row ? TILESIM_OK : make_row(state, point_of(state, job), row, error);
}

static tilesim_status deliver_point(void *context, int64_t job, tilesim_error **error) {
    sweeper *state = context;
    json_t **row = &state->window[job % TS_JOB_WINDOW];
    TS_TRY(emit(state, *row, error));
    if (state->rows.json && json_array_size(state->rows.json) < MOST_REPORTED)
        ts_put_json(state->rows, NULL, *row);
    else
        json_decref(*row);
    *row = NULL;
    return TILESIM_OK;
}

/* A misspelt name or a malformed value is the caller's mistake, not an infeasible point. */
static tilesim_status add_axis(sweeper *state, const ts_assignment *given, bool of_arch,
                               tilesim_error **error) {
    TS_TRY(
        ts_sweep_add_axis(&state->arena, &state->space, given->name, given->value, of_arch, error));
    const ts_sweep_axis *axis = &state->space.axes[state->space.count - 1];
    ts_put_text(state->columns, NULL, given->name);
    tilesim_arch arch = *state->request.arch;
    for (int64_t run = 0, first = 0; run < axis->run_count; first += axis->runs[run++].count) {
        ts_phrase buffer;
        TS_TRY(apply(&state->arena, axis, ts_sweep_value(axis, first, &buffer), &state->request,
                     &arch, error));
    }
    return TILESIM_OK;
}

/* The first point that can run gives the speed-ups their base, and the choices to hold. */
static tilesim_status run_base(sweeper *state, tilesim_error **error) {
    state->choices.held = true;
    if (state->options->numbers[TS_OPTION_HOLD_CHOICES])
        state->request.choices = &state->choices;
    json_t **row = state->window;
    for (int64_t point = 0;
         point < TS_MIN(state->space.points, MOST_TRIED_AS_BASE) && !(state->base_us > 0);
         point++) {
        state->choices.count = 0;
        state->choices.entries = NULL;
        json_decref(*row);
        *row = NULL;
        TS_TRY(make_row(state, point, row, error));
        state->base_us = ts_number_at(*row, "time_us");
    }
    state->choices.frozen = true;
    return TILESIM_OK;
}

/* Runs are repeatable, so the last finished row, made again, shows whether it is the same sweep. */
static tilesim_status check_resumed(sweeper *state, tilesim_error **error) {
    ts_text expected = {0};
    json_t *row = NULL;
    state->first_job = state->file.lines - !writes_json(state);
    bool same = !state->first_job || point_of(state, -1) < state->space.points;
    tilesim_status status =
        state->first_job && same ? make_row(state, point_of(state, -1), &row, error) : TILESIM_OK;
    print_line(state, row, &expected);
    same &= ts_equal(ts_text_string(&expected), ts_text_string(&state->file.last_line));
    if (status == TILESIM_OK && !same)
        status = expected.failed
                     ? TS_NO_MEMORY()
                     : TS_BAD(((ts_where){state->file.path.data, (int)state->file.lines}),
                              "these rows are of another "
                              "sweep; resume with the same arguments, or write to a new file");
    json_decref(row);
    ts_text_release(&expected);
    return status;
}

static tilesim_status sweep(sweeper *state, ts_doc doc, tilesim_error **error) {
    const tilesim_options *options = state->options;
    const char *path = options->texts[TS_OPTION_OUTPUT];
    ts_memo_init(&state->memo);
    state->request.memo = &state->memo;
    TS_TRY(ts_scores_load(&state->arena, state->request.graph, state->request.arch, &state->scores,
                          error));
    ts_put_text(doc, "workload", state->request.graph->name);
    ts_put_text(doc, "arch", state->request.arch->name.text);
    state->columns = ts_put_array(doc, "columns");
    ts_put_text(state->columns, NULL, "point");
    for (int i = 0; i < options->definitions.count; i++)
        TS_TRY(add_axis(state, &options->definitions.items[i], false, error));
    for (int i = 0; i < options->overrides.count; i++)
        TS_TRY(add_axis(state, &options->overrides.items[i], true, error));
    ts_put_number(doc, "axes", state->space.count);
    ts_put_number(doc, "points", (double)state->space.points);
    for (int i = 0; i < TS_COUNT(result_columns); i++)
        ts_put_text(state->columns, NULL, result_columns[i]);
    TS_NEED(!*doc.failed);
    TS_TRY(ts_shard_parse(options->texts[TS_OPTION_SHARD], &state->shard, error));
    if (options->numbers[TS_OPTION_RESUME] && !path)
        return TS_BAD(TS_NOWHERE,
                      "there is nothing to resume from; name the sweep's file with --output");
    if (path && !ts_equal(path, "-"))
        TS_TRY(ts_line_file_open(&state->file, path, state->shard,
                                 options->numbers[TS_OPTION_RESUME], error));
    TS_TRY(run_base(state, error));
    bool shares_stream = !state->file.path.data && state->shard.automatic && state->shard.rank;
    if (state->file.lines)
        TS_TRY(check_resumed(state, error));
    else if (!writes_json(state) && !shares_stream)
        TS_TRY(emit(state, NULL, error));
    if (ts_number_at(state->window[0], "point") != (double)point_of(state, 0)) {
        json_decref(state->window[0]);
        state->window[0] = NULL;
    }
    int64_t own = ts_cdiv(state->space.points - state->shard.rank, state->shard.size);
    ts_jobs jobs = {own - state->first_job, run_point, deliver_point, state, state->first_job, own};
    return ts_run_jobs(options, &jobs, error);
}

tilesim_status tilesim_sweep(const tilesim_graph *graph, const tilesim_arch *arch,
                             const tilesim_options *options,
                             int (*on_line)(void *context, const char *line), void *context,
                             tilesim_report **report, tilesim_error **error) {
    sweeper state = {.options = ts_options_or_defaults(options),
                     .space = {.points = 1},
                     .on_line = on_line,
                     .context = context};
    tilesim_report *made;
    ts_doc doc;
    tilesim_status status = ts_report_begin("sweep", &made, &doc, error);
    if (status == TILESIM_OK && report)
        state.rows = ts_put_array(doc, "rows");
    if (status == TILESIM_OK)
        status = ts_request_init(&state.arena, graph, arch, state.options, &state.request, error);
    if (status == TILESIM_OK)
        status = sweep(&state, doc, error);
    for (int i = 0; i < TS_JOB_WINDOW; i++)
        json_decref(state.window[i]);
    ts_line_file_close(&state.file);
    ts_memo_release(&state.memo);
    ts_scores_release(&state.scores);
    ts_arena_release(&state.choices.arena);
    ts_arena_release(&state.arena);
    status = ts_report_end(status, &made, error);
    if (report)
        *report = made;
    else
        tilesim_report_destroy(made);
    return status;
}
