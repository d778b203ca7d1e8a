"""TileLang's and TVM's questions about the GPU, answered from the architecture file."""

from typing import Any

from tilelang import tvm
from tilelang.carver.arch.driver import cuda_driver

from .device import properties_of
from .patches import Patches
from .recorder import Recorder


def install(patches: Patches, recorder: Recorder) -> None:
    gpu, names = properties_of(recorder.gpu), cuda_driver.cudaDeviceAttrNames
    attributes = {
        names.cudaDevAttrMaxThreadsPerBlock: gpu.max_threads_per_block,
        names.cudaDevAttrMaxRegistersPerBlock: gpu.regs_per_multiprocessor,
        names.cudaDevAttrMaxSharedMemoryPerMultiprocessor: gpu.shared_memory_per_multiprocessor,
        names.cudaDevAttrMaxPersistingL2CacheSize: gpu.L2_cache_size,
    }
    patches.set(cuda_driver, "get_device_attribute", lambda key, device_id=0: attributes[key])

    cuda = tvm.cuda(0)

    def answer(name: str, value: Any) -> None:
        original = getattr(type(cuda), name).fget
        patches.set(type(cuda), name, property(lambda d: value if d == cuda else original(d)))

    answer("exist", True)
    answer("device_name", gpu.name)
    answer("compute_version", f"{gpu.major}.{gpu.minor}")
    answer("multi_processor_count", gpu.multi_processor_count)
    answer("warp_size", gpu.warp_size)
    answer("max_threads_per_block", gpu.max_threads_per_block)
    answer("max_shared_memory_per_block", gpu.shared_memory_per_block)
    answer("max_clock_rate", gpu.clock_rate)
    answer("l2_cache_size_bytes", gpu.L2_cache_size)
    answer("total_global_memory", gpu.total_memory)
    answer("available_global_memory", gpu.total_memory)
    answer("max_thread_dimensions", [gpu.max_threads_per_block, gpu.max_threads_per_block, 64])
    patches.wrap(type(cuda), "sync", lambda sync, d, *args: None if d == cuda else sync(d, *args))
