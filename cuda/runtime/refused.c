/* What the stand-in cannot do. Each function is defined all the same, so that a program which links
 * it still loads, and is told the remedy if it calls it. */
#include "runtime/runtime.h"

static _Noreturn void refuse(const char *call_name, const char *why) {
    ts_call_begin(call_name);
    ts_gpu_refuse("the program calls %s, %s", call_name, why);
}

#define WHY_GRAPH                                                                                  \
    "and a graph's nodes cannot be built or changed one by one; make the graph with "              \
    "cudaStreamBeginCapture, or launch its kernels directly"
#define WHY_TEXTURE                                                                                \
    "and textures, surfaces and arrays are not supported; use plain device memory, read through "  \
    "__ldg"
#define WHY_CLUSTER                                                                                \
    "and clusters are not supported; use clusters of one CTA, or write the kernel as a graph"
#define WHY_SHARING                                                                                \
    "and nothing can be shared with another process or API; run the kernels in one process, on "   \
    "memory from cudaMalloc"
#define WHY_DRIVER                                                                                 \
    "and the driver API and code loaded at run time are not supported; compile the kernels with "  \
    "nvcc, and launch them through the runtime API"
#define WHY_LIBRARY                                                                                \
    "of a closed library whose kernels cannot be seen; leave that part out, and estimate it with " \
    "a shipped workload, which `tilesim list` shows"
#define WHY_OTHER "which the stand-in runtime does not have; leave the call out"

void ts_refuse_graph_nodes(const char *call_name) {
    refuse(call_name, WHY_GRAPH);
}

/* It only fills a structure, and programs do so long before they need a texture. */
typedef struct {
    int x_bits, y_bits, z_bits, w_bits, kind;
} channel_format;

TS_EXPORT(channel_format, cudaCreateChannelDesc, int x_bits, int y_bits, int z_bits, int w_bits,
          int kind) {
    return (channel_format){x_bits, y_bits, z_bits, w_bits, kind};
}

#define REFUSED(name, why)                                                                         \
    TS_API(name, void) {                                                                           \
        refuse(#name, why);                                                                        \
    }
#define ONE(name) REFUSED(cuda##name, WHY)
#define PTSZ(name) ONE(name) TS_ALIAS(cuda##name##_ptsz, cuda##name);
#define PTDS(name) ONE(name) TS_ALIAS(cuda##name##_ptds, cuda##name);
#define NAMED(name) REFUSED(name, WHY)
#include "runtime/refused.def"
