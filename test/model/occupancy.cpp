// Holds tilesim's occupancy against NVIDIA's own calculator, over a grid of CTA shapes.
#include <cstdio>
#include <cuda_occupancy.h>
#include <string>
#include <tilesim/tilesim.h>

namespace {

struct gpu {
    const char *name;
    int major;
    size_t shared_bytes;
};

int nvidia_ctas(const gpu &gpu, int warps, int registers, size_t shared_bytes) {
    cudaOccDeviceProp device;
    device.computeMajor = gpu.major;
    device.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = 2048;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.numSms = 1;
    device.sharedMemPerBlock = 48 * 1024;
    device.sharedMemPerMultiprocessor = gpu.shared_bytes;
    device.reservedSharedMemPerBlock = 1024;
    device.sharedMemPerBlockOptin = gpu.shared_bytes - 1024;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024;
    kernel.numRegs = registers;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin;
    cudaOccDeviceState state;
    cudaOccResult result;
    return cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, 32 * warps,
                                                   shared_bytes)
               ? -1
               : result.activeBlocksPerMultiprocessor;
}

int own_ctas(const tilesim_arch *arch, int warps, int registers, size_t shared_bytes) {
    std::string text = "digraph { warps=\"all = " + std::to_string(warps) +
                       "\"; thread_registers=" + std::to_string(registers) +
                       "; shared_bytes=" + std::to_string(shared_bytes) +
                       "; a [op=delay, cycles=1] }";
    tilesim_graph *graph = nullptr;
    tilesim_result *result = nullptr;
    tilesim_report *report = nullptr;
    int ctas = -2;
    if (tilesim_graph_parse(text.c_str(), "occupancy.dot", &graph, nullptr) == TILESIM_OK &&
        tilesim_simulate(graph, arch, nullptr, &result, nullptr) == TILESIM_DOES_NOT_FIT)
        ctas = 0;
    if (result && tilesim_result_report(result, 0, &report, nullptr) == TILESIM_OK)
        ctas = static_cast<int>(tilesim_report_number(report, "ctas_per_sm"));
    tilesim_report_destroy(report);
    tilesim_result_destroy(result);
    tilesim_graph_destroy(graph);
    return ctas;
}

} // namespace

int main() {
    int cases = 0, wrong = 0;
    for (gpu gpu :
         {gpu{"a100", 8, 164 * 1024}, {"h100", 9, 228 * 1024}, {"b200", 10, 228 * 1024}}) {
        tilesim_arch *arch;
        if (tilesim_arch_load(gpu.name, &arch, nullptr) != TILESIM_OK)
            return 1;
        for (int warps = 1; warps <= 33; warps++)
            for (int registers = 16; registers <= 255; registers += 7)
                for (size_t shared_bytes : {0, 7000, 45650, 166912, 232449}) {
                    int right = nvidia_ctas(gpu, warps, registers, shared_bytes),
                        own = own_ctas(arch, warps, registers, shared_bytes);
                    cases++;
                    if (own != right && wrong++ < 10)
                        std::printf("%s, %d warps, %d registers, %zu B: %d CTAs, not %d\n",
                                    gpu.name, warps, registers, shared_bytes, own, right);
                }
        tilesim_arch_destroy(arch);
    }
    std::printf("occupancy: %d of %d cases agree with cuda_occupancy.h\n", cases - wrong, cases);
    return wrong > 0;
}
