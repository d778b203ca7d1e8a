/* Calls and returns. Each depth has a frame of registers and a part of local memory, which lanes
 * in different functions can share, since each lane has its own part of both. */
#include "warp/warp.h"

#include <string.h>

enum { HEAP_ALIGNMENT = 16, MOST_BUILT_IN_ARGUMENTS = 5 };

static char *param_of(const ts_warp *warp, uint32_t lane, int depth, ts_param param) {
    return ts_local_of(warp, lane) + ts_local_base(warp->cta, depth) + param.offset;
}

static uint64_t allocate(ts_device_heap *heap, uint64_t bytes) {
    if (bytes > heap->bytes)
        return 0;
    bytes = (bytes + HEAP_ALIGNMENT) & -(uint64_t)HEAP_ALIGNMENT;
    size_t offset = atomic_fetch_add(&heap->used_bytes, bytes);
    return offset + bytes <= heap->bytes ? (uintptr_t)heap->start + offset : 0;
}

static void call_built_in(ts_warp *warp, ts_path path, const ts_instruction *call) {
    const char *name = call->callee->name;
    TS_EACH_LANE(lane, path.lanes) {
        uint64_t arguments[MOST_BUILT_IN_ARGUMENTS] = {0}, result = 0;
        for (int i = 0; i < TS_MIN(call->argument_count - call->has_result, TS_COUNT(arguments));
             i++) {
            ts_param param = call->arguments[call->has_result + i];
            memcpy(&arguments[i], param_of(warp, lane, path.depth, param),
                   TS_MIN(param.bytes, sizeof *arguments));
        }
        if (ts_equal(name, "vprintf")) {
            result = (uint64_t)ts_print_lane(warp, lane, arguments[0], arguments[1]);
        } else if (ts_equal(name, "malloc")) {
            result = allocate(warp->cta->run->heap, arguments[0]);
        } else if (ts_equal(name, "__assertfail")) {
            ts_print_assertion(warp, lane, arguments);
            ts_raise(warp, lane, (ts_cta_fault){.kind = TS_ASSERTED, .instruction = call});
            return;
        }
        if (call->has_result)
            memcpy(param_of(warp, lane, path.depth, *call->arguments), &result,
                   TS_MIN(call->arguments->bytes, sizeof result));
    }
    path.block = path.function->blocks[path.block].next;
    ts_add_path(warp, path);
}

static const ts_function *callee_at(const ts_warp *warp, uint64_t address) {
    const ts_function *kernel = warp->cta->run->kernel;
    for (int i = 1; address >> 32 == TS_CODE_WINDOW && i < kernel->reached_count; i++)
        if ((uint32_t)kernel->reached[i]->index == (uint32_t)address)
            return kernel->reached[i];
    return NULL;
}

static ts_cta_fault_kind check_call(const ts_cta *cta, const ts_function *callee, int depth) {
    if (!callee || callee->is_kernel)
        return TS_BAD_JUMP;
    if (depth > TS_MOST_CALL_DEPTH || ts_local_base(cta, depth + 1) > cta->thread_local_bytes)
        return TS_CALLS_TOO_DEEP;
    return cta->instructions > cta->run->most_instructions ? TS_ENDLESS : TS_NO_FAULT;
}

void ts_call(ts_warp *warp, ts_path path, const ts_instruction *call) {
    if (call->callee && !call->callee->is_defined) {
        call_built_in(warp, path, call);
        return;
    }
    int depth = path.depth + 1;
    TS_EACH_LANE(lane, path.lanes) {
        const ts_function *callee =
            call->callee ? call->callee
                         : callee_at(warp, ts_lane_value(warp, call->operands, lane));
        ts_cta_fault_kind fault = check_call(warp->cta, callee, depth);
        if (fault) {
            ts_raise(warp, lane, (ts_cta_fault){.kind = fault, .instruction = call});
            return;
        }
        for (int i = 0; i < TS_MIN(callee->param_count, call->argument_count - call->has_result);
             i++) {
            ts_param from = call->arguments[call->has_result + i], to = callee->params[i];
            memcpy(param_of(warp, lane, depth, to), param_of(warp, lane, path.depth, from),
                   TS_MIN(from.bytes, to.bytes));
        }
        ts_plane *frame = (ts_plane *)ts_frame_at(warp, depth);
        frame[TS_FRAME_LOCAL_BASE].lane[lane] = ts_local_base(warp->cta, depth);
        frame[TS_FRAME_CALLER].lane[lane] = (uint32_t)path.function->index;
        frame[TS_FRAME_CALL].lane[lane] = (uint32_t)path.block;
        ts_add_path(warp, (ts_path){.function = callee, .depth = depth, .lanes = 1U << lane});
    }
}

void ts_return(ts_warp *warp, ts_path path) {
    const ts_plane *frame = (const ts_plane *)ts_frame_at(warp, path.depth);
    ts_param result = path.function->result;
    TS_EACH_LANE(lane, path.lanes) {
        const ts_function *caller =
            path.function->module->functions[frame[TS_FRAME_CALLER].lane[lane]];
        const ts_block *block = &caller->blocks[frame[TS_FRAME_CALL].lane[lane]];
        const ts_instruction *call = &caller->instructions[block->first + block->count - 1];
        if (call->has_result)
            memcpy(param_of(warp, lane, path.depth - 1, *call->arguments),
                   param_of(warp, lane, path.depth, result),
                   TS_MIN(result.bytes, call->arguments->bytes));
        ts_add_path(warp, (ts_path){.function = caller,
                                    .depth = path.depth - 1,
                                    .block = block->next,
                                    .lanes = 1U << lane});
    }
}
