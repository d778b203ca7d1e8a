/* What needs every text: the variables' addresses, and all that each kernel can reach. */
#include "ptx/reader.h"

#include <stdlib.h>

enum { DYNAMIC_ALIGNMENT = 16 };

static void set_constant(ts_module *module, int constant, uint64_t value) {
    for (int lane = 0; lane < TS_LANES; lane++) {
        module->constants[2 * constant].lane[lane] = (uint32_t)value;
        module->constants[2 * constant + 1].lane[lane] = (uint32_t)(value >> 32);
    }
}

/* Returns the bytes of the static ones, after which the dynamic ones start. */
static uint64_t place_shared(const ts_function *kernel) {
    ts_module *module = kernel->module;
    uint64_t bytes = 0, alignment = DYNAMIC_ALIGNMENT;
    for (int i = 0; i < kernel->shared_variable_count; i++) {
        const ts_variable *variable = &module->variables[kernel->shared_variables[i]];
        if (variable->is_dynamic) {
            alignment = TS_MAX(alignment, variable->alignment);
            continue;
        }
        bytes = ts_align(bytes, variable->alignment);
        set_constant(module, variable->constant, bytes);
        bytes += variable->bytes;
    }
    for (int i = 0; i < kernel->shared_variable_count; i++) {
        const ts_variable *variable = &module->variables[kernel->shared_variables[i]];
        if (variable->is_dynamic)
            set_constant(module, variable->constant, bytes = ts_align(bytes, alignment));
    }
    return bytes;
}

void ts_module_select(const ts_function *kernel) {
    place_shared(kernel);
}

static bool is_built_in(const ts_function *function) {
    static const char *const names[] = {"vprintf", "malloc", "free", "__assertfail", NULL};
    return ts_word_index(names, function->name) >= 0;
}

static tilesim_status refuse(ts_function *kernel, ts_phrase why, tilesim_error **error) {
    if (!kernel->refusal)
        TS_NEED(kernel->refusal = ts_strdup(&kernel->module->arena, why.text));
    return TILESIM_OK;
}

/* `seen_by` has, for each function, the last kernel that reached it, plus 1. */
static tilesim_status reach(ts_function *kernel, ts_function *callee, int *seen_by,
                            tilesim_error **error) {
    if (seen_by[callee->index] == kernel->index + 1 || (!callee->is_defined && is_built_in(callee)))
        return TILESIM_OK;
    seen_by[callee->index] = kernel->index + 1;
    if (callee->is_defined) {
        kernel->refusal = kernel->refusal ? kernel->refusal : callee->refusal;
        TS_PUSH(&kernel->module->arena, kernel->reached, kernel->reached_count, callee);
        return TILESIM_OK;
    }
    return refuse(
        kernel,
        strstr(callee->name, "cuda")
            ? ts_phrase_of("device launches are not supported (%.50s); launch from the host",
                           callee->name)
            : ts_phrase_of("there is no PTX of %.60s; build each file with PTX", callee->name),
        error);
}

static tilesim_status reach_callees(ts_function *kernel, const ts_function *caller, int *seen_by,
                                    tilesim_error **error) {
    const ts_module *module = kernel->module;
    for (int i = 0; i < caller->instruction_count; i++) {
        const ts_instruction *call = &caller->instructions[i];
        if (call->opcode != TS_PTX_CALL)
            continue;
        kernel->calls |= !call->callee || call->callee->is_defined;
        if (call->callee)
            TS_TRY(reach(kernel, call->callee, seen_by, error));
        for (int f = 0; !call->callee && f < module->function_count; f++)
            if (module->functions[f]->is_addressed && !module->functions[f]->is_kernel &&
                module->functions[f]->is_defined)
                TS_TRY(reach(kernel, module->functions[f], seen_by, error));
    }
    return TILESIM_OK;
}

static tilesim_status link_kernel(ts_function *kernel, int *functions_seen_by,
                                  int *variables_seen_by, tilesim_error **error) {
    ts_module *module = kernel->module;
    TS_TRY(reach(kernel, kernel, functions_seen_by, error));
    for (int i = 0; i < kernel->reached_count; i++) {
        const ts_function *function = kernel->reached[i];
        TS_TRY(reach_callees(kernel, function, functions_seen_by, error));
        for (int v = 0; v < function->variable_count; v++) {
            int index = function->variables[v];
            const ts_variable *variable = &module->variables[index];
            if (!variable->is_defined)
                TS_TRY(refuse(kernel,
                              ts_phrase_of("there is no PTX of %.60s; build each file with PTX",
                                           variable->name),
                              error));
            if (variable->space == TS_SPACE_SHARED && variables_seen_by[index] != kernel->index + 1)
                TS_PUSH(&module->arena, kernel->shared_variables, kernel->shared_variable_count,
                        index);
            variables_seen_by[index] = kernel->index + 1;
        }
    }
    uint64_t shared_bytes = place_shared(kernel);
    kernel->shared_bytes = (uint32_t)TS_MIN(shared_bytes, INT32_MAX);
    return TILESIM_OK;
}

tilesim_status ts_ptx_link(ts_ptx_reader *reader, tilesim_error **error) {
    ts_module *module = reader->module;
    int *functions_seen_by, *variables_seen_by;
    TS_NEW(&reader->scratch, functions_seen_by, module->function_count);
    TS_NEW(&reader->scratch, variables_seen_by, module->variable_count);
    TS_NEED(module->constants = aligned_alloc(
                _Alignof(ts_plane), (2 * (size_t)module->constant_count + 1) * sizeof(ts_plane)));
    for (int i = 0; i < module->constant_count; i++)
        set_constant(module, i, module->constant_values[i]);
    for (int i = 0; i < module->variable_count; i++)
        set_constant(module, module->variables[i].constant, (uintptr_t)module->variables[i].data);
    for (int i = 0; i < reader->patch_count; i++) {
        const ts_ptx_patch *patch = &reader->patches[i];
        uint64_t value =
            ((uintptr_t)module->variables[patch->target].data + patch->addend) >> patch->shift;
        memcpy(module->variables[patch->variable].data + patch->at, &value, (size_t)patch->bytes);
    }
    for (int i = 0; i < module->function_count; i++) {
        ts_function *function = module->functions[i];
        function->first_block = module->block_count;
        module->block_count += function->block_count;
        if (function->is_kernel && function->is_defined)
            TS_TRY(link_kernel(function, functions_seen_by, variables_seen_by, error));
    }
    return TILESIM_OK;
}
