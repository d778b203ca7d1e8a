"""The Triton kernels that torch.compile generates.

Inductor compiles them, in other processes, and loads them through the driver. Here they are left as
source until they are launched, and then imported.
"""

from hashlib import blake2b
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import config
from torch._inductor.runtime.cache_dir_utils import cache_dir
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from triton.backends.nvidia.compiler import CUDAOptions

from .device import properties_of
from .launches import Arguments, Imported
from .memory import GPU
from .patches import Patches
from .recorder import Recorder
from .triton_launches import TritonLauncher

_SETTINGS = {
    "compile_threads": 1,
    "use_static_cuda_launcher": False,
    "use_static_triton_launcher": False,
    "bundle_triton_into_fx_graph_cache": False,
    "autotune_local_cache": False,
}
_compiled_for: list[Any] = []  # the GPU that the code in torch.compile's memory was made for


class _Inductor:
    def __init__(self, patches: Patches, recorder: Recorder) -> None:
        self._patches, self._launcher = patches, TritonLauncher(recorder, "inductor")
        self._chosen: dict[Any, Any] = {}

    def _attempt(self, tuner: Any, args: Any, choice: Any) -> tuple[Arguments, Imported]:
        passed, grid = tuner._interpret_args_grid(args, choice)
        meta = tuner._create_compile_meta(choice)
        given = {name: v for name, v in meta["constants"].items() if name in tuner.fn.arg_names}
        given |= zip(tuner._launcher_arg_names(choice), passed, strict=False)
        options = tuner._create_compile_options(choice, meta)
        given = {n: v for n, v in options.items() if n in CUDAOptions.__annotations__} | given
        # Outside a template, integers only choose addresses, and the work does not depend on them.
        guesses = tuner.heuristic_type.name in ("POINTWISE", "REDUCTION", "PERSISTENT_REDUCTION")
        return self._launcher.attempt(tuner.fn, (), given, grid, guesses)

    def run(self, tuner: Any, *args: Any, **_: Any) -> None:
        name = tuner.inductor_meta.get("kernel_name", tuner.fn.__name__)
        if tuner not in self._chosen:
            configs = tuner.configs or [each.config for each in tuner.compile_results]
            self._chosen[tuner] = self._launcher.fastest(
                name, configs, lambda choice: self._attempt(tuner, args, choice)[1]
            )
            # Inductor asks about spills before it times a fusion, and the time has their cost.
            launcher = SimpleNamespace(config=self._chosen[tuner], n_regs=None, n_spills=0)
            self._patches.set(tuner, "launchers", [launcher])
        self._launcher.record(name, *self._attempt(tuner, args, self._chosen[tuner]))


def _empty_strided(shape: Any, strides: Any, dtype: Any) -> Any:
    return torch.empty_strided(shape, strides, dtype=dtype, device=GPU)


def install(patches: Patches, recorder: Recorder) -> None:
    inductor, gpu = _Inductor(patches, recorder), properties_of(recorder.gpu)
    if _compiled_for not in ([], [gpu]):
        torch._dynamo.reset()
    _compiled_for[:] = [gpu]
    # Inductor keeps what it has timed on disk, where a real GPU or another file must not find it.
    folder = f"tilesim_{blake2b(repr(gpu).encode(), digest_size=8).hexdigest()}"
    patches.set_environment("TORCHINDUCTOR_CACHE_DIR", str(Path(cache_dir(), folder)))
    patches.enter_context(config.patch({k: v for k, v in _SETTINGS.items() if hasattr(config, k)}))
    patches.set(CachingAutotuner, "precompile", lambda *args, **keywords: None)
    patches.set(CachingAutotuner, "run", lambda *args, **keywords: inductor.run(*args, **keywords))
    patches.set(torch._C._dynamo.guards, "_empty_strided_cuda", _empty_strided)

    # Dynamo took these from torch when it was imported, which may have been before the capture.
    taken = {
        "get_raw_stream": torch._C._cuda_getCurrentRawStream,
        "exchange_device": torch.cuda._exchange_device,
        "maybe_exchange_device": torch.cuda._maybe_exchange_device,
        "Event": torch.cuda.Event,
        "Stream": torch.cuda.Stream,
    }
    for name, member in taken.items():
        patches.set(CudaInterface, name, staticmethod(member))

    def benchmark(fn: Any, *_: Any, **settings: Any) -> Any:
        with recorder.diverted():
            return recorder.benchmark(fn, **settings)

    patches.on_import(
        "torch._inductor.runtime.benchmarking",
        lambda module: patches.set(module.benchmarker, "benchmark_gpu", benchmark),
    )
    # A CUDA graph launches the same kernels, and the report has no gaps between them anyway.
    patches.on_import(
        "torch._inductor.compile_fx",
        lambda module: patches.set(module, "cudagraphify", lambda model, *args, **settings: model),
    )
