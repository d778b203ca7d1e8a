/* A libFuzzer target for the PTX reader and the choice of handlers. Seed it with what `nvcc -ptx`
 * writes. A zero byte parts two texts that were linked together. */
#include "warp/cta.h"
#include <stdlib.h>
#include <string.h>

/* What the interpreter takes on trust. */
static void check(const ts_function *function) {
    size_t plane = sizeof(ts_plane),
           bank_bytes[TS_BANKS] = {[TS_IN_FRAME] = function->frame_bytes,
                                   [TS_IN_CONSTANTS] =
                                       2 * plane * (size_t)function->module->constant_count,
                                   [TS_IN_SPECIALS] = plane * TS_SPECIALS};
    for (int at = 0; at < function->instruction_count; at++) {
        const ts_instruction *each = &function->instructions[at];
        for (int i = 0; i < each->operand_count; i++)
            if (each->operands[i].offset + (plane << each->operands[i].is_wide) >
                bank_bytes[each->operands[i].bank])
                abort();
        for (int i = 0; i < each->target_count; i++)
            if (each->targets[i] < 0 || each->targets[i] >= function->block_count)
                abort();
        if (!each->run != ts_ends_block(each->opcode))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    char *text = calloc(length + 1, 1);
    if (!text)
        return 0;
    memcpy(text, bytes, length);
    const char *texts[] = {text, text + strlen(text) + 1};
    ts_module *module = NULL;
    tilesim_error *error = NULL;
    bool is_read =
        ts_module_read(texts, 1 + (strlen(text) < length), &module, &error) == TILESIM_OK;
    if (is_read == (error != NULL))
        abort();
    for (int i = 0; is_read && i < module->function_count; i++) {
        const ts_function *kernel = module->functions[i];
        if (!kernel->is_kernel || !kernel->is_defined || kernel->refusal ||
            ts_prepare_kernel(kernel))
            continue;
        ts_module_select(kernel);
        for (int at = 0; at < kernel->reached_count; at++)
            check(kernel->reached[at]);
    }
    tilesim_error_destroy(error);
    ts_module_destroy(module);
    free(text);
    return 0;
}
