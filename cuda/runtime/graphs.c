/* Graphs made by capture. The order of capture keeps every dependency, so a graph is a list. It
 * cannot change once made, so its clones and executables share the list. */
#include "runtime/runtime.h"

#include <stdlib.h>

typedef struct step {
    struct step *next;
    ts_work *work;
    size_t bytes;
    uint64_t arguments[];
} step;

typedef struct kept_block {
    struct kept_block *next;
    const void *start;
} kept_block;

typedef struct {
    ts_arena arena;
    step *first, **end;
    kept_block *kept;
    size_t step_count;
    int users;
    ts_capture_state state;
} recording;

typedef struct {
    ts_handle handle;
    recording *recording;
} graph_state;

static ts_table graphs;

static recording *recording_of(ts_handle graph) {
    const graph_state *found = ts_table_find(&graphs, graph);
    return found ? found->recording : NULL;
}

static ts_code find_graph(ts_handle handle, graph_state **found) {
    *found = ts_table_find(&graphs, handle);
    return *found && !(*found)->recording->state
               ? TS_CUDA_OK
               : TS_REJECT(BAD_VALUE, "the graph was never captured whole, or has been destroyed");
}

static ts_handle add_graph(recording *shared) {
    graph_state *added = ts_table_add(&graphs, ts_new_handle(), sizeof *added);
    added->recording = shared;
    shared->users++;
    return added->handle;
}

static void let_go(recording *shared) {
    if (--shared->users)
        return;
    for (const kept_block *block = shared->kept; block; block = block->next)
        ts_release_block(block->start);
    ts_arena_release(&shared->arena);
    free(shared);
}

static void remove_graph(graph_state *graph) {
    let_go(graph->recording);
    ts_table_remove(&graphs, graph);
}

void ts_reset_graphs(void) {
    for (graph_state *left; (left = ts_table_any(&graphs));)
        remove_graph(left);
}

ts_handle ts_capture_begin(void) {
    recording *begun = ts_must_have(calloc(1, sizeof *begun));
    begun->end = &begun->first;
    begun->state = TS_CAPTURING;
    return add_graph(begun);
}

ts_capture_state ts_capture_state_of(ts_handle graph) {
    const recording *found = recording_of(graph);
    return found ? found->state : TS_NOT_CAPTURING;
}

ts_code ts_capture_add(ts_handle graph, ts_work *work, const void *arguments, size_t bytes) {
    recording *open = recording_of(graph);
    if (open->state == TS_CAPTURE_SPOILT)
        return TS_REJECT(CAPTURE_SPOILT, "an earlier call could not be captured");
    step *added = ts_must_have(ts_alloc(&open->arena, 1, sizeof *added + bytes));
    added->work = work;
    added->bytes = bytes;
    memcpy(added->arguments, arguments, bytes);
    *open->end = added;
    open->end = &added->next;
    open->step_count++;
    return TS_CUDA_OK;
}

void ts_capture_keep(ts_handle graph, const void *block) {
    recording *open = recording_of(graph);
    kept_block *added = ts_must_have(ts_alloc(&open->arena, 1, sizeof *added));
    *added = (kept_block){open->kept, block};
    open->kept = added;
}

void ts_capture_spoil(ts_handle graph) {
    recording_of(graph)->state = TS_CAPTURE_SPOILT;
}

ts_code ts_capture_end(ts_handle graph) {
    graph_state *ended = ts_table_find(&graphs, graph);
    if (ended->recording->state == TS_CAPTURE_SPOILT) {
        remove_graph(ended);
        return TS_REJECT(CAPTURE_SPOILT, "an earlier call could not be captured");
    }
    ended->recording->state = TS_NOT_CAPTURING;
    return TS_CUDA_OK;
}

static ts_code share_graph(ts_handle *made, ts_handle graph) {
    graph_state *found;
    TS_PASS(find_graph(graph, &found));
    return TS_GIVE(made, add_graph(found->recording));
}

TS_API_PAIR(cudaGraphInstantiate, cudaGraphInstantiateWithFlags, ts_handle *made, ts_handle graph) {
    TS_ENTER();
    return share_graph(made, graph);
}
TS_ALIAS(cudaGraphClone, cudaGraphInstantiate);

typedef struct {
    uint64_t flags;
    ts_handle upload_stream, failed_node;
    int result;
} instantiation;

TS_PTSZ_API(cudaGraphInstantiateWithParams, ts_handle *made, ts_handle graph, instantiation *how) {
    TS_ENTER();
    TS_PASS(
        TS_GIVE(how, (instantiation){.flags = how->flags, .upload_stream = how->upload_stream}));
    return share_graph(made, graph);
}

typedef struct {
    int result;
    void *nodes[2];
} update_result;

TS_API(cudaGraphExecUpdate, ts_handle executable, ts_handle graph, update_result *result) {
    TS_ENTER();
    graph_state *updated, *model;
    TS_PASS(find_graph(executable, &updated));
    TS_PASS(find_graph(graph, &model));
    TS_PASS(TS_GIVE(result, (update_result){0}));
    recording *old = updated->recording;
    updated->recording = model->recording;
    updated->recording->users++;
    let_go(old);
    return TS_CUDA_OK;
}

TS_PTSZ_API(cudaGraphLaunch, ts_handle executable, ts_handle stream) {
    TS_ENTER();
    graph_state *found;
    TS_PASS(find_graph(executable, &found));
    for (const step *next = found->recording->first; next && !ts_call_fault(); next = next->next)
        TS_PASS(ts_submit(stream, next->work, next->arguments, next->bytes));
    return TS_CUDA_OK;
}

TS_API(cudaGraphGetNodes, ts_handle graph, void *nodes, size_t *count) {
    TS_ENTER();
    graph_state *found;
    if (nodes)
        ts_refuse_graph_nodes(__func__);
    TS_PASS(find_graph(graph, &found));
    return TS_GIVE(count, found->recording->step_count);
}

TS_API_PAIR(cudaGraphDestroy, cudaGraphExecDestroy, ts_handle graph) {
    TS_ENTER();
    graph_state *found;
    TS_PASS(find_graph(graph, &found));
    remove_graph(found);
    return TS_CUDA_OK;
}
