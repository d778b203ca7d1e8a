"""torch.cuda's questions, answered from the architecture file.

The functions of torch._C are replaced, and not those that call them, which a program may have
imported by name before the capture began.
"""

import sys
from types import SimpleNamespace
from typing import Any

import torch

from ..._arch import Arch
from ..._errors import InputError
from ..._frontends import _capability
from .memory import GPU, Usage
from .patches import Patches
from .recorder import Recorder

_STATIC_SHARED_BYTES = 48 * 1024
_BUS_BITS = 4096  # the file has only the product of the bus's width and its rate
_IDLE = """_cuda_synchronize _cuda_emptyCache _cuda_ipc_collect _cuda_resetAccumulatedMemoryStats
    _cuda_setMemoryFraction _cuda_set_sync_debug_mode _cuda_clearCublasWorkspaces _cuda_sleep
    _host_emptyCache _accelerator_synchronizeDevice _accelerator_emptyCache""".split()
# What libraries remember of the GPU, or of there being none.
_CACHING_MODULES = """torch.utils._triton torch._inductor.utils torch._inductor.runtime.hints
    torch._dynamo.device_interface triton.compiler.compiler triton.testing
    transformers.utils.import_utils""".split()


def properties_of(gpu: Arch) -> SimpleNamespace:
    major, minor = divmod(_capability(gpu), 10)
    return SimpleNamespace(
        name=f"NVIDIA {gpu.name}",
        gcnArchName=f"NVIDIA {gpu.name}",
        uuid="00000000-0000-0000-0000-000000000000",
        major=major,
        minor=minor,
        multi_processor_count=int(gpu["sm.count"]),
        total_memory=int(gpu["dram.size"]),
        L2_cache_size=int(gpu["l2.size"]),
        regs_per_multiprocessor=int(gpu["sm.registers"]),
        max_threads_per_multi_processor=int(gpu["sm.threads"]),
        max_threads_per_block=int(gpu["sm.cta_threads"]),
        shared_memory_per_block=_STATIC_SHARED_BYTES,
        shared_memory_per_block_optin=int(gpu["shared.size"] - gpu["shared.reserved"]),
        shared_memory_per_multiprocessor=int(gpu["shared.size"]),
        clock_rate=int(gpu["sm.clock"] / 1000),
        memory_bus_width=_BUS_BITS,
        memory_clock_rate=int(gpu["dram.bandwidth"] / (2 * _BUS_BITS / 8) / 1000),
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
        pci_bus_id=0,
        pci_device_id=0,
        pci_domain_id=0,
    )


def _forget_the_gpu() -> None:
    for module in filter(None, map(sys.modules.get, _CACHING_MODULES)):
        members = list(vars(module).values())
        if properties := vars(module).get("DeviceProperties"):
            members.append(properties.create)
        for member in members:
            if hasattr(type(member), "cache_clear") or member is getattr(properties, "create", 0):
                member.cache_clear()
        vars(module).get("caching_worker_device_properties", {}).pop("cuda", None)


def select(index: int) -> int:
    if index > 0:
        raise InputError(
            f"the program asks for cuda:{index}, and a capture has one GPU; use cuda:0"
        )
    return index


def _memory_statistics(_: Any) -> dict[str, Any]:
    sizes = {"all": {"current": Usage.now_bytes, "peak": Usage.peak_bytes}}
    kinds = ("allocated_bytes", "reserved_bytes", "active_bytes", "requested_bytes")
    return dict.fromkeys(kinds, sizes)


def _memory_summary(*_: Any, **__: Any) -> str:
    return f"{Usage.now_bytes:,} bytes are allocated, and the peak is {Usage.peak_bytes:,}\n"


def _reset_peak(_: Any = None) -> None:
    Usage.peak_bytes = Usage.now_bytes


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch._C.Generator, metaclass=_AnyGenerator):  # type: ignore[misc]
    """One for the GPU draws on the host."""

    device = GPU

    def __new__(cls, device: Any = "cpu") -> Any:
        if torch.device(device).type != "cuda":
            return torch._C.Generator(device)
        return super().__new__(cls)


def install(patches: Patches, recorder: Recorder) -> None:
    properties = properties_of(recorder.gpu)
    total_bytes = properties.total_memory

    def free_and_total(_: Any) -> tuple[int, int]:
        return max(total_bytes - Usage.now_bytes, 0), total_bytes

    def check_capacity() -> None:
        if Usage.peak_bytes > total_bytes:
            recorder.note(
                f"the tensors take {Usage.peak_bytes / 2**30:,.1f} GiB at their peak, and the GPU "
                f"has {total_bytes / 2**30:,.1f}"
            )

    runtime = SimpleNamespace(
        cudaMemGetInfo=free_and_total,
        cudaProfilerStart=lambda: 0,
        cudaProfilerStop=lambda: 0,
        cudaError=SimpleNamespace(success=0),
    )
    answers = {
        **dict.fromkeys(_IDLE, lambda *args: None),
        **dict.fromkeys(("_cuda_getDevice", "_accelerator_getDeviceIndex"), lambda: 0),
        **dict.fromkeys(("_cuda_setDevice", "_accelerator_setDeviceIndex"), select),
        **dict.fromkeys(("_cuda_memoryStats", "_accelerator_getDeviceStats"), _memory_statistics),
        **dict.fromkeys(("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats"), _reset_peak),
        "_cuda_getDeviceCount": lambda: 1,
        "_cuda_hasPrimaryContext": lambda index: True,
        "_accelerator_isAllocatorInitialized": lambda: True,
        "_accelerator_getMemoryInfo": free_and_total,
    }
    for name, answer in answers.items():
        patches.set(torch._C, name, answer)
    state = {
        "_initialized": True,
        "_cached_device_count": 1,
        "_cudart": runtime,
        "_get_device_properties": lambda index: properties,
        "_exchange_device": select,
        "_maybe_exchange_device": lambda index: select(index),  # Dynamo must tell the two apart
        "memory_summary": _memory_summary,
        "default_generators": (recorder.generator,),
    }
    for name, value in state.items():
        patches.set(torch.cuda, name, value)
    patches.set(torch, "Generator", _Generator)
    _reset_peak()
    _forget_the_gpu()
    patches.callback(_forget_the_gpu)
    patches.callback(check_capacity)
