/* What surrounds every call: the lock, and errors. */
#include "runtime/runtime.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ts_code fault;
static _Thread_local ts_code last_error;
static _Thread_local const char *call_name;

/* A thread comes in again from a host function, or from a destructor that a refusal runs. */
const char *ts_call_begin(const char *name) {
    const char *outer_name = call_name;
    if (!outer_name)
        pthread_mutex_lock(&lock);
    call_name = name;
    return outer_name;
}

void ts_call_end(const char *const *outer_name) {
    call_name = *outer_name;
    if (!call_name)
        pthread_mutex_unlock(&lock);
}

static const struct error_words {
    ts_code code;
    const char *name, *text;
} errors[] = {
#define CODE(identifier, number, name, text) {TS_CUDA_##identifier, name, text},
#include "runtime/errors.def"
#undef CODE
};

static struct error_words words_of(ts_code code) {
    for (int i = 0; i < TS_COUNT(errors); i++)
        if (errors[i].code == code)
            return errors[i];
    return (struct error_words){code, "an unknown error code", "an unknown error code"};
}

void ts_call_reject(ts_code code, const char *format, ...) {
    ts_text why = {0};
    va_list arguments;
    va_start(arguments, format);
    ts_vprintf(&why, format, arguments);
    va_end(arguments);
    ts_gpu_warn("%s failed with %s: %s", call_name + strspn(call_name, "_"), words_of(code).name,
                ts_text_string(&why));
    ts_text_release(&why);
    last_error = code;
}

ts_code ts_call_fault(void) {
    if (fault)
        last_error = fault;
    return fault;
}

void ts_call_set_fault(ts_code code) {
    fault = code;
    if (!code)
        last_error = code;
}

void *ts_must_have(void *memory) {
    if (!memory)
        ts_gpu_refuse("the host is out of memory; free some, or run a smaller problem");
    return memory;
}

TS_API(cudaPeekAtLastError, void) {
    TS_ENTER();
    return last_error;
}

TS_API(cudaGetLastError, void) {
    TS_ENTER();
    ts_code code = last_error;
    last_error = TS_CUDA_OK;
    return code;
}

TS_EXPORT(const char *, cudaGetErrorName, ts_code code) {
    return words_of(code).name;
}

TS_EXPORT(const char *, cudaGetErrorString, ts_code code) {
    return words_of(code).text;
}
