/* The GPU that the stand-in runtime drives: its properties, its memory, its code and its launches.
 * There is one in a process, and only one thread at a time may call these functions. Every launch
 * has ended when its call returns. */
#ifndef TS_GPU_GPU_H
#define TS_GPU_GPU_H

#include "ptx/ptx.h"
#include "warp/memory.h"

typedef struct {
    char name[160];
    int capability; /* 90 for 9.0 */
    int sms, clock_khz;
    int sm_threads, cta_threads, sm_ctas, sm_registers;
    int64_t sm_shared_bytes, reserved_shared_bytes; /* the latter is kept for each CTA */
    int64_t l2_bytes, dram_bytes;
    double dram_bytes_per_s;
} ts_gpu_properties;

/* Those of the architecture file that `tilesim cuda` was given. Outside that command, the first
 * call of any function here says so and ends the program. */
const ts_gpu_properties *ts_gpu_properties_of(void);
/* Ends the program, and has `tilesim cuda` fail with this message, which reads "cause; remedy". */
_Noreturn void ts_gpu_refuse(const char *format, ...) TS_PRINTF(1);
/* For the report. A text that was given before is not repeated. */
void ts_gpu_warn(const char *format, ...) TS_PRINTF(1);

/* Device memory is the host's own, so the runtime copies with memmove. NULL if it has run out. */
void *ts_gpu_allocate(size_t bytes, ts_memory_kind kind);
/* Lets kernels reach memory that the program owns. False if it overlaps an allocation. */
bool ts_gpu_adopt(void *start, size_t bytes);
/* False unless an allocation starts there. */
bool ts_gpu_release(void *start);
/* The allocation that holds the address, or NULL. It is valid until the next is made or released.
 */
const ts_allocation *ts_gpu_find(const void *address);
size_t ts_gpu_used_bytes(void);
/* Call these after each copy, with NULL as `from` for a fill, and whenever the host waits for the
 * device. They follow where stale data goes. */
void ts_gpu_note_copy(const void *to, const void *from, size_t bytes);
void ts_gpu_note_wait(void);

/* Reads the PTX of one fat binary, which is several texts if it was linked from several files. The
 * texts may be freed afterwards. PTX that cannot be read is refused. */
ts_module *ts_gpu_load(const char *const *texts, int count);
/* NULL if the module has none of that name. */
void *ts_gpu_variable(ts_module *module, const char *name, size_t *bytes);
const ts_function *ts_gpu_kernel(ts_module *module, const char *name);

typedef struct {
    const ts_function *kernel;
    uint32_t grid[3], block[3]; /* within the GPU's limits, which the runtime has checked */
    uint32_t dynamic_shared_bytes;
    int thread_registers;    /* ptxas's count, or else the kernel's `estimated_registers` */
    int ctas_per_sm;         /* at least 1 */
    const void *param_block; /* the kernel's `param_bytes`, laid out as its `params` say */
} ts_gpu_launch;

typedef enum {
    TS_LAUNCH_DONE,
    TS_LAUNCH_ILLEGAL_ADDRESS,
    TS_LAUNCH_MISALIGNED_ADDRESS,
    TS_LAUNCH_ASSERTED,
    TS_LAUNCH_TRAPPED
} ts_launch_end;

/* A fault has been reported by the time that it is returned. */
ts_launch_end ts_gpu_run(const ts_gpu_launch *launch);

#endif
