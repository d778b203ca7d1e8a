/* Histograms, the miss curve and the data-movement distance. */
#include "analysis/locality.h"

#include <math.h>
#include <stdlib.h>
#include <tilesim/analysis.h>

tilesim_status ts_trace_request(ts_arena *arena, const ts_request *request,
                                ts_reuse_settings settings, const ts_kernel **kernel,
                                ts_reuse **accesses, int *count, tilesim_error **error) {
    ts_pass pass;
    TS_TRY(ts_bind_request(arena, request, &pass, error));
    if (pass.launch_count != 1)
        return TS_BAD(request->graph->loops->where,
                      "%s launches %d kernels, and locality is of one; name that kernel",
                      request->graph->name, pass.launch_count);
    *kernel = pass.launches->kernel;
    return ts_trace_reuse(*kernel, settings, accesses, count, error);
}

static int by_distance(const void *left, const void *right) {
    const ts_reuse *a = left, *b = right;
    return (a->distance > b->distance) - (a->distance < b->distance);
}

static int by_interval(const void *left, const void *right) {
    return ((const ts_reuse *)left)->interval - ((const ts_reuse *)right)->interval;
}

/* Of accesses sorted by that measure. A tensor of -1 is all of them. */
static void put_histogram(ts_doc doc, const ts_reuse *accesses, int count, int tensor,
                          bool of_intervals) {
    ts_doc bins = ts_put_array(doc, of_intervals ? "reuse_interval" : "reuse_distance");
    for (int i = 0; i < count;) {
        int64_t value = of_intervals ? accesses[i].interval : accesses[i].distance, found = 0;
        for (; i < count && (of_intervals ? accesses[i].interval : accesses[i].distance) == value;
             i++)
            found += tensor < 0 || accesses[i].tensor == tensor;
        if (!value || !found)
            continue;
        ts_doc bin = ts_put_object(bins, NULL);
        ts_put_number(bin, "value", (double)value);
        ts_put_number(bin, "count", (double)found);
    }
}

static void put_totals(ts_doc doc, const ts_reuse *accesses, int count, int tensor) {
    double all = 0, cold = 0, distances = 0, roots = 0;
    for (const ts_reuse *access = accesses; access < TS_END(accesses, count); access++)
        if (tensor < 0 || access->tensor == tensor) {
            all++;
            cold += !access->distance;
            distances += (double)access->distance;
            roots += sqrt((double)access->distance);
        }
    ts_put_number(doc, "accesses", all);
    ts_put_number(doc, "cold", cold);
    ts_put_number(doc, "reuses", all - cold);
    ts_put_number(doc, "distance_sum", distances);
    ts_put_number(doc, "dmd", cold + roots);
}

/* An LRU cache hits exactly the accesses whose distance it can hold. Each point holds up to the
 * next. */
static void put_miss_curve(ts_doc doc, const ts_reuse *sorted, int count, bool in_bytes) {
    ts_doc curve = ts_put_array(doc, "miss_curve");
    double misses = count, read_bytes = 0;
    for (int i = 0; i < count; i++)
        read_bytes += sorted[i].writes ? 0 : sorted[i].size;
    for (int64_t i = 0, size = 0;; size = sorted[i].distance) {
        for (; i < count && sorted[i].distance == size; i++) {
            misses -= size > 0;
            read_bytes -= size > 0 && !sorted[i].writes ? sorted[i].size : 0;
        }
        ts_doc point = ts_put_object(curve, NULL);
        ts_put_number(point, "size", (double)size);
        ts_put_number(point, "misses", misses);
        ts_put_number(point, "miss_ratio", count ? misses / count : 0);
        if (in_bytes)
            ts_put_number(point, "missed_read_bytes", read_bytes);
        if (i == count)
            return;
    }
}

static tilesim_status put_concrete(ts_arena *arena, ts_doc doc, const ts_request *request,
                                   ts_reuse_settings settings, tilesim_error **error) {
    const ts_kernel *kernel;
    ts_reuse *accesses;
    ts_doc *parts; /* the whole, then each tensor */
    int count;
    TS_TRY(ts_trace_request(arena, request, settings, &kernel, &accesses, &count, error));
    TS_NEW(arena, parts, kernel->tensor_count + 1);
    ts_put_params(doc, "params", kernel->graph, kernel->scope.values, false);
    parts[0] = doc;
    ts_doc tensors = ts_put_array(doc, "tensors");
    for (int t = 0; t < kernel->tensor_count; t++)
        if (kernel->tensors[t].space == TS_GLOBAL) {
            parts[t + 1] = ts_put_object(tensors, NULL);
            ts_put_text(parts[t + 1], "name", kernel->tensors[t].name);
        }
    for (int of_intervals = 1; of_intervals >= 0; of_intervals--) {
        qsort(accesses, (size_t)count, sizeof *accesses, of_intervals ? by_interval : by_distance);
        for (int t = -1; t < kernel->tensor_count; t++) {
            if (parts[t + 1].json && of_intervals)
                put_totals(parts[t + 1], accesses, count, t);
            if (parts[t + 1].json)
                put_histogram(parts[t + 1], accesses, count, t, of_intervals);
        }
    }
    put_miss_curve(doc, accesses, count, !settings.line_elements);
    return TILESIM_OK;
}

static tilesim_status analyse(ts_arena *arena, const ts_request *request,
                              const tilesim_options *options, ts_doc doc, tilesim_error **error) {
    const tilesim_graph *graph = request->graph;
    ts_reuse_settings settings = {
        ts_equal(ts_option_word(options, TS_OPTION_ORDER), "waves"),
        graph->is_loop_nest ? (int64_t)ts_option_or(options, TS_OPTION_BLOCK, 1) : 0};
    if (!graph->is_loop_nest && options->texts[TS_OPTION_BLOCK])
        return TS_BAD(graph->loops->where,
                      "a tile graph's blocks follow from its tiles; leave out --block");
    ts_put_text(doc, "workload", graph->name);
    ts_put_text(doc, "order", settings.in_waves ? "waves" : "sequential");
    ts_put_text(doc, "unit",
                !settings.line_elements       ? "bytes"
                : settings.line_elements == 1 ? "elements"
                                              : "lines");
    bool bound = true, symbolic = options->numbers[TS_OPTION_SYMBOLIC];
    for (int i = 0; i < graph->param_count; i++)
        bound &= request->params[i] || graph->symbols[i].value || graph->symbols[i].choice_count;
    if (bound || !symbolic)
        TS_TRY(put_concrete(arena, doc, request, settings, error));
    return symbolic ? ts_put_closed_forms(arena, doc, request, settings, error) : TILESIM_OK;
}

tilesim_status tilesim_locality(const tilesim_graph *graph, const tilesim_arch *arch,
                                const tilesim_options *options, tilesim_report **report,
                                tilesim_error **error) {
    return ts_report_on("locality", analyse, graph, arch, options, report, error);
}
