"""Triton's launches. Autotuners and heuristics run as they are, down to the function under them."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaDriver
from triton.runtime import Autotuner, JITFunction, driver

from ..._errors import CompileError, NeedsHint
from ..._frontends import require, triton_graph
from ..._import.cubin import thread_registers
from . import triton_libraries
from .device import properties_of
from .interpreter import compute_integers
from .launches import Arguments, Imported, Launcher
from .patches import Patches
from .recorder import Recorder


class _Driver(CudaDriver):  # type: ignore[misc]
    def __init__(self, gpu: Any) -> None:
        properties = {
            "max_shared_mem": gpu.shared_memory_per_block_optin,
            "max_num_regs": gpu.regs_per_multiprocessor,
            "multiprocessor_count": gpu.multi_processor_count,
            "warpSize": gpu.warp_size,
            "sm_clock_rate": gpu.clock_rate,
            "mem_clock_rate": gpu.memory_clock_rate,
            "mem_bus_width": gpu.memory_bus_width,
        }
        self.utils = SimpleNamespace(get_device_properties=lambda device: properties)
        self.get_device_capability = torch.cuda.get_device_capability
        self.get_current_device = torch.cuda.current_device
        self.set_current_device = torch.cuda.set_device
        self.get_current_stream = lambda device=None: 0
        self._target = GPUTarget("cuda", 10 * gpu.major + gpu.minor, gpu.warp_size)

    def get_current_target(self) -> Any:
        return self._target


class _Compiled:
    """What a launch returns. Programs ask it for its registers, or launch it again."""

    n_spills = 0

    def __init__(self, compile_it: Callable[[], Any], launch: Callable[..., Any]) -> None:
        self._compile, self._launch = compile_it, launch

    @cached_property
    def _kernel(self) -> Any:
        return self._compile()

    @property
    def n_regs(self) -> int | None:
        return thread_registers(self._kernel.asm["cubin"])

    def _init_handles(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return lambda *args, stream=None: self._launch(*args, grid=grid)


class TritonLauncher(Launcher):
    def attempt(
        self,
        function: Any,
        args: Sequence[Any],
        keywords: dict[str, Any],
        grid: Any,
        guesses: bool = False,
    ) -> tuple[Arguments, Imported]:
        """With `guesses`, integers that are neither known nor hinted are taken as zeros."""
        placed = function.arg_names[: len(args)]
        given = {**dict(zip(placed, args, strict=True)), **keywords}
        if callable(grid):
            grid = grid({p.name: p.default for p in function.params if p.has_default} | given)
        arguments, grid = Arguments(given), tuple(map(int, grid))
        arguments.compute = partial(compute_integers, function, given, grid)
        gpu, hints = self.recorder.gpu, dict(self.recorder.hints.get(function.__name__, {}))

        def make() -> list[Any]:
            if not all(grid):
                return []
            require("triton")
            values = arguments.stand_ins()
            named = {name: values[name] for name in keywords}
            return [triton_graph(function, [values[n] for n in placed], named, grid, gpu, hints)]

        key = id(function), function, arguments.key, tuple(keywords), grid
        imported = self.imported(key, make)
        if guesses and isinstance(imported.fault, NeedsHint):
            hints |= dict.fromkeys(imported.fault.keys, 0)
            imported = self.imported((key, "zeros"), make)
            imported.is_guessed = True
        return arguments, imported


def _has_fla_missed_the_gpu() -> bool:
    return getattr(sys.modules.get("fla.utils"), "device", None) == "cpu"


class _Triton:
    def __init__(self, patches: Patches, recorder: Recorder) -> None:
        self._patches, self._launcher = patches, TritonLauncher(recorder, "triton")
        self._trials: list[Imported] | None = None  # while an autotuner is choosing

    def run(
        self, original: Any, function: Any, /, *args: Any, grid: Any, warmup: bool, **keywords: Any
    ) -> Any:
        if not warmup:
            self._launch(function, args, keywords, grid)

        def compile_it() -> Any:
            with Patches() as patches:
                patches.set(function, "device_caches", defaultdict(function.create_binder))
                return original(function, *args, grid=grid, warmup=True, **keywords)

        return _Compiled(
            compile_it, partial(self.run, original, function, warmup=False, **keywords)
        )

    def _launch(self, function: Any, args: Any, keywords: dict[str, Any], grid: Any) -> None:
        for hook in function.pre_run_hooks:
            hook(*args, **keywords)
        if function.__module__.startswith("fla.") and _has_fla_missed_the_gpu():
            self._launcher.recorder.note(
                "fla found no GPU when it was imported, and chose small tiles; import it within "
                "the capture"
            )
        if len(args) > len(function.arg_names):
            raise TypeError(f"{function.__name__} takes {len(function.arg_names)} arguments")
        arguments, imported = self._launcher.attempt(function, args, keywords, grid)
        if self._trials is None:
            self._launcher.record(function.__name__, arguments, imported)
        else:
            self._trials.append(imported)

    def tune(self, original: Any, tuner: Any, /, *args: Any, **keywords: Any) -> Any:
        self._patches.empty_cache(tuner, "cache")
        return original(tuner, *args, **keywords)

    def prune(self, original: Any, tuner: Any, keywords: dict[str, Any]) -> list[Any]:
        """Leaves the autotuner one configuration, so that it has nothing to measure."""
        configs: list[Any] = original(tuner, keywords)
        if keywords.get("warmup"):
            return configs

        def attempt(config: Any) -> Imported:
            outer, settings = self._trials, {**keywords, **config.all_kwargs()}
            trials: list[Imported] = []
            self._trials = trials
            try:
                with self._launcher.recorder.diverted():
                    if config.pre_hook:
                        config.pre_hook({**tuner.nargs, **settings})
                    tuner.fn.run(*tuner.nargs.values(), **settings)
            finally:
                self._trials = outer
            return trials[-1] if trials else Imported(fault=CompileError("it launches nothing"))

        return [self._launcher.fastest(tuner.base_fn.__name__, configs, attempt)]


def install(patches: Patches, recorder: Recorder) -> None:
    stand_in, launches = _Driver(properties_of(recorder.gpu)), _Triton(patches, recorder)
    patches.set(driver, "_active", stand_in)
    patches.set(driver, "_default", stand_in)
    patches.wrap(JITFunction, "run", launches.run)
    patches.wrap(Autotuner, "run", launches.tune)
    patches.wrap(Autotuner, "prune_configs", launches.prune)
    for name in "do_bench", "do_bench_cudagraph":
        patches.set(triton.testing, name, recorder.benchmark)
    triton_libraries.install(patches, recorder)
