/* Ranking a graph's choices, and carrying the best to another GPU. */
#include "document/doc.h"
#include "run/run.h"
#include "run/search.h"
#include "study/pool.h"
#include "study/trust.h"
#include <math.h>
#include <stdlib.h>
#include <tilesim/study.h>

enum { DEFAULT_TOP = 10, BATCH = 16, MOST_TOPICS = 16 }; /* batches, so that threads prune alike */

typedef struct {
    ts_candidate candidate;
    double time_us, tflops_per_s;
    int bottleneck;
    ts_trust trust;
    tilesim_error *dropped;
} trial;

typedef struct {
    ts_arena *arena;
    ts_request request;
    const tilesim_options *options;
    ts_memo memo;
    ts_scores scores;
    ts_choice_space space;
    ts_candidate *feasible;
    trial *ranked; /* simulated, the fastest first */
    int64_t feasible_count, ranked_count, pruned;
    trial window[TS_JOB_WINDOW];
    struct {
        tilesim_error *example;
        int64_t count;
    } topics[MOST_TOPICS];
    int topic_count;
    bool bounding;
} tuner;

static tilesim_status measure(const tuner *state, ts_arena *arena, trial *each,
                              tilesim_error **error) {
    ts_request request;
    tilesim_result *result;
    TS_TRY(ts_request_copy(arena, &state->request, &request, NULL, error));
    ts_space_point(&state->space, each->candidate.index, request.params);
    if (state->bounding)
        return ts_bound_request(&request, &each->candidate, error);
    TS_TRY(ts_run(&request, &result, error));
    each->time_us = tilesim_result_time_us(result);
    each->tflops_per_s = tilesim_result_flops(result) / each->time_us / 1e6;
    each->bottleneck = ts_result_bottleneck(result);
    tilesim_status status = ts_judge(&state->scores, result, &each->trust, error);
    tilesim_result_destroy(result);
    return status;
}

static tilesim_status run_trial(void *context, int64_t index, tilesim_error **error) {
    tuner *state = context;
    trial *each = &state->window[index % TS_JOB_WINDOW];
    ts_arena arena = {0};
    if (state->bounding)
        *each = (trial){.candidate = {.index = index}};
    tilesim_status status = measure(state, &arena, each, &each->dropped);
    ts_arena_release(&arena);
    if (!ts_is_fatal(status))
        return TILESIM_OK;
    ts_error_pass(error, each->dropped);
    each->dropped = NULL;
    return status;
}

static void count_dropped(tuner *state, trial *each) {
    int at = 0;
    while (at < state->topic_count &&
           !ts_equal(ts_error_topic(state->topics[at].example), ts_error_topic(each->dropped)))
        at++;
    if (at == state->topic_count && at < MOST_TOPICS)
        state->topics[state->topic_count++].example = each->dropped;
    else
        tilesim_error_destroy(each->dropped);
    state->topics[TS_MIN(at, MOST_TOPICS - 1)].count++;
    each->dropped = NULL;
}

static tilesim_status take_trial(void *context, int64_t index, tilesim_error **error) {
    tuner *state = context;
    trial *each = &state->window[index % TS_JOB_WINDOW];
    if (each->dropped) {
        count_dropped(state, each);
    } else if (state->bounding) {
        TS_PUSH(state->arena, state->feasible, state->feasible_count, each->candidate);
    } else {
        TS_PUSH(state->arena, state->ranked, state->ranked_count, *each);
        trial *at = &state->ranked[state->ranked_count - 1];
        for (; at > state->ranked &&
               (at[-1].time_us > each->time_us || (at[-1].time_us == each->time_us &&
                                                   at[-1].candidate.index > each->candidate.index));
             at--)
            at[0] = at[-1];
        *at = *each;
    }
    return TILESIM_OK;
}

static int64_t top_of(const tuner *state) {
    return (int64_t)ts_option_or(state->options, TS_OPTION_TOP, DEFAULT_TOP);
}

static tilesim_status rank(tuner *state, tilesim_error **error) {
    TS_TRY(ts_space_make(state->arena, &state->request, true, &state->space, error));
    const tilesim_graph *graph = state->request.graph;
    if (!state->space.dimension_count)
        return TS_BAD(graph->loops->where,
                      "the search space of %s is empty: no parameter is left with choices; declare "
                      "some, as in `BM = 128 of 64|128`, and do not fix them all with -D",
                      graph->name);
    ts_jobs jobs = {
        .count = state->space.size, .run = run_trial, .deliver = take_trial, .context = state};
    state->bounding = true;
    TS_TRY(ts_run_jobs(state->options, &jobs, error));
    state->bounding = false;
    ts_sort_candidates(state->feasible, state->feasible_count);
    bool prunes = !state->options->numbers[TS_OPTION_NO_PRUNE];
    for (int64_t next = 0; next < state->feasible_count;) {
        double bar_us = prunes && state->ranked_count >= top_of(state)
                            ? state->ranked[top_of(state) - 1].time_us
                            : INFINITY;
        jobs.done_before = next;
        jobs.total = state->feasible_count;
        for (jobs.count = 0;
             jobs.count < (prunes ? BATCH : TS_JOB_WINDOW) && next < state->feasible_count; next++)
            if (state->feasible[next].least_us > bar_us)
                state->pruned++;
            else
                state->window[jobs.count++] = (trial){.candidate = state->feasible[next]};
        TS_TRY(ts_run_jobs(state->options, &jobs, error));
    }
    if (state->ranked_count)
        return TILESIM_OK;
    tilesim_status status =
        *ts_error_topic(state->topics->example) ? TILESIM_DOES_NOT_FIT : TILESIM_BAD_INPUT;
    if (ts_is_infeasible(status) && !state->feasible_count) {
        status = ts_refuse_all(&state->request, &state->space, error);
    } else {
        ts_error_pass(error, state->topics->example);
        state->topics->example = NULL;
    }
    ts_error_add_context(error, graph->loops->where,
                         "the search space is empty: none of the %lld choices can run",
                         (long long)state->space.size);
    return status;
}

static void release(tuner *state) {
    if (!state)
        return;
    ts_memo_release(&state->memo);
    ts_scores_release(&state->scores);
    for (int i = 0; i < state->topic_count; i++)
        tilesim_error_destroy(state->topics[i].example);
    for (int i = 0; i < TS_JOB_WINDOW; i++)
        tilesim_error_destroy(state->window[i].dropped);
}

static tilesim_status start(ts_arena *arena, const tilesim_graph *graph, const tilesim_arch *arch,
                            const tilesim_options *options, tuner **state, tilesim_error **error) {
    TS_NEW(arena, *state, 1);
    (*state)->arena = arena;
    (*state)->options = options;
    TS_TRY(ts_request_make(arena, graph, arch, options, &(*state)->request, error));
    ts_memo_init(&(*state)->memo);
    (*state)->request.memo = &(*state)->memo;
    TS_TRY(ts_scores_load(arena, graph, arch, &(*state)->scores, error));
    return rank(*state, error);
}

static void put_trial(ts_doc row, const tuner *state, const trial *each) {
    ts_doc params = ts_put_object(row, "params");
    int64_t size = state->space.size;
    for (const ts_dimension_of_space *dimension = state->space.dimensions;
         dimension < TS_END(state->space.dimensions, state->space.dimension_count); dimension++) {
        size /= dimension->count;
        ts_put_constant(params, state->request.graph->symbols[dimension->param].name,
                        dimension->values[each->candidate.index / size % dimension->count]);
    }
    ts_put_number(row, "time_us", each->time_us);
    ts_put_number(row, "bound_us", each->candidate.least_us);
    ts_put_number(row, "tflops_per_s", each->tflops_per_s);
    ts_put_text(row, "bottleneck", ts_bottleneck_name(each->bottleneck));
    if (!each->dropped)
        ts_put_trust(row, each->trust);
}

static void put_ranking(ts_doc doc, const tuner *state) {
    ts_put_text(doc, "workload", state->request.graph->name);
    ts_put_text(doc, "arch", state->request.arch->name.text);
    ts_put_trust(doc, state->ranked->trust);
    ts_put_number(doc, "candidates", (double)state->space.size);
    ts_put_number(doc, "simulated", (double)state->ranked_count);
    ts_put_number(doc, "pruned", (double)state->pruned);
    ts_doc dropped = ts_put_array(doc, "dropped"), ranking = ts_put_array(doc, "ranking");
    for (int i = 0; i < state->topic_count; i++) {
        ts_doc row = ts_put_object(dropped, NULL);
        const char *topic = ts_error_topic(state->topics[i].example);
        ts_put_text(row, "reason", *topic ? topic : "the graph is not valid with these values");
        ts_put_number(row, "count", (double)state->topics[i].count);
        ts_put_text(row, "example", tilesim_error_message(state->topics[i].example));
    }
    for (int64_t i = 0; i < TS_MIN(state->ranked_count, top_of(state)); i++) {
        ts_doc row = ts_put_object(ranking, NULL);
        ts_put_number(row, "rank", (double)i + 1);
        put_trial(row, state, &state->ranked[i]);
        ts_put_number(row, "slowdown", state->ranked[i].time_us / state->ranked->time_us);
    }
}

tilesim_status tilesim_tune(const tilesim_graph *graph, const tilesim_arch *arch,
                            const tilesim_options *options, tilesim_report **report,
                            tilesim_error **error) {
    ts_arena arena = {0};
    ts_doc doc;
    tuner *state = NULL;
    tilesim_status status = ts_report_begin("tune", report, &doc, error);
    if (status == TILESIM_OK)
        status = start(&arena, graph, arch, ts_options_or_defaults(options), &state, error);
    if (status == TILESIM_OK)
        put_ranking(doc, state);
    release(state);
    ts_arena_release(&arena);
    return ts_report_end(status, report, error);
}

static tilesim_status put_port(ts_doc doc, tuner *source, const tuner *target,
                               tilesim_error **error) {
    ts_put_text(doc, "workload", target->request.graph->name);
    ts_put_text(doc, "from", source->request.arch->name.text);
    ts_put_text(doc, "arch", target->request.arch->name.text);
    put_trial(ts_put_object(doc, "tuned_for_source"), source, source->ranked);
    put_trial(ts_put_object(doc, "retuned"), target, target->ranked);
    trial *carried = source->window;
    *carried = (trial){.candidate = {.index = source->ranked->candidate.index, .least_us = NAN},
                       .time_us = NAN,
                       .tflops_per_s = NAN,
                       .bottleneck = -1};
    source->request.arch = target->request.arch;
    ts_scores_release(&source->scores);
    TS_TRY(ts_scores_load(source->arena, source->request.graph, source->request.arch,
                          &source->scores, error));
    TS_TRY(run_trial(source, 0, error));
    ts_doc row = ts_put_object(doc, "carried");
    put_trial(row, source, carried);
    ts_put_flag(row, "runs", !carried->dropped);
    if (carried->dropped)
        ts_put_text(row, "reason", tilesim_error_message(carried->dropped));
    double speedup = carried->time_us / target->ranked->time_us;
    ts_put_number(doc, "speedup", speedup);
    ts_put_text(doc, "winner", speedup == 1 ? "neither" : speedup < 1 ? "carried" : "retuned");
    return TILESIM_OK;
}

tilesim_status tilesim_port(const tilesim_graph *graph, const tilesim_arch *from,
                            const tilesim_arch *arch, const tilesim_options *options,
                            tilesim_report **report, tilesim_error **error) {
    ts_arena arena = {0};
    ts_doc doc;
    tuner *source = NULL, *target = NULL;
    options = ts_options_or_defaults(options);
    tilesim_options unchanged = *options; /* overrides describe the new GPU */
    unchanged.overrides.count = 0;
    tilesim_status status = ts_report_begin("port", report, &doc, error);
    if (status == TILESIM_OK)
        status = start(&arena, graph, from, &unchanged, &source, error);
    if (status == TILESIM_OK)
        status = start(&arena, graph, arch, options, &target, error);
    if (status == TILESIM_OK)
        status = put_port(doc, source, target, error);
    release(source);
    release(target);
    ts_arena_release(&arena);
    return ts_report_end(status, report, error);
}
