/* The completed graph of a request, as `tilesim graph` prints it. */
#include "frontend/write.h"
#include "run/run.h"

static tilesim_status write_graph(ts_arena *arena, const tilesim_graph *graph,
                                  const tilesim_arch *arch, const tilesim_options *options,
                                  ts_text *text, tilesim_error **error) {
    ts_request request;
    ts_pass pass;
    tilesim_graph written;
    TS_TRY(ts_request_make(arena, graph, arch, options, &request, error));
    TS_TRY(ts_bind_request(arena, &request, &pass, error));
    if (!options->numbers[TS_OPTION_UNROLL])
        TS_TRY(ts_completed_graph(arena, graph, pass.params,
                                  graph->launches ? NULL : pass.launches->kernel, &written, error));
    else if (pass.launch_count == 1)
        TS_TRY(ts_unrolled_graph(arena, pass.launches->kernel, &written, error));
    else
        return TS_BAD(graph->loops->where,
                      "%s launches %d kernels, and only one can be unrolled; name that kernel",
                      graph->name, pass.launch_count);
    if (options->numbers[TS_OPTION_GRAPHML])
        return ts_write_graph_as_graphml(arena, &written, text, error);
    ts_write_dot(&written, text);
    return TILESIM_OK;
}

tilesim_status tilesim_graph_write(const tilesim_graph *graph, const tilesim_arch *arch,
                                   const tilesim_options *options, char **text,
                                   tilesim_error **error) {
    ts_arena arena = {0};
    ts_text written = {0};
    *text = NULL;
    tilesim_status status =
        write_graph(&arena, graph, arch, ts_options_or_defaults(options), &written, error);
    if (status == TILESIM_OK)
        status = ts_text_finish(&written, text, error);
    ts_text_release(&written);
    ts_arena_release(&arena);
    return status;
}
