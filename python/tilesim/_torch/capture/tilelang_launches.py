"""TileLang's launches. Compiling gives a stand-in, which imports the kernel when it is called."""

import sys
from collections.abc import Sequence
from functools import partial
from inspect import signature
from types import SimpleNamespace
from typing import Any

import tilelang
import torch
from tilelang import tvm
from tilelang.autotuner.param import AutotuneResult
from tilelang.autotuner.tuner import AutoTuneImpl, AutoTuner
from tilelang.backend.target import determine_target
from tilelang.contrib.nvcc import get_target_arch
from tilelang.engine.param import KernelParam
from tilelang.language.eager.builder import JITFunc
from tilelang.profiler import Profiler

from ..._errors import CompileError, InputError
from ..._frontends import from_tilelang
from ..._import.tilelang.tir import packing_of
from . import tilelang_device
from .device import properties_of
from .launches import Arguments, Imported, Launcher
from .memory import GPU
from .patches import Patches
from .recorder import Recorder


def _size(size: Any, known: dict[Any, int]) -> int:
    if isinstance(size, int):
        return size
    given = {name: tvm.tirx.const(value, name.dtype) for name, value in known.items()}
    found = tvm.arith.Analyzer().simplify(tvm.tirx.stmt_functor.substitute(size, given))
    if not isinstance(found, tvm.tirx.IntImm):
        raise InputError(f"the size {size} follows from no input; pass that tensor in")
    return int(found)


class _Kernel:
    """Stands for a JITKernel."""

    latency: float | None = None
    config = ref_latency = None

    def __init__(
        self, launcher: Launcher, func: Any, out_idx: Any = None, *_: Any, **settings: Any
    ) -> None:
        self._launcher, self.prim_func = launcher, func
        self.pass_configs = settings.get("pass_configs")
        self.compile_flags = settings.get("compile_flags")
        self._target = settings.get("target") or "auto"
        self.name = str(func.attrs["global_symbol"])
        self.params = [
            KernelParam.from_buffer(func.buffer_map[each])
            if each in func.buffer_map
            else KernelParam.from_var(each)
            for each in func.params
        ]
        indices = [out_idx] if isinstance(out_idx, int) else out_idx or []
        self.out_idx = [int(index) % len(self.params) for index in indices]

    @property
    def target(self) -> Any:
        """Found only when asked for, since its backend may not be installed."""
        gpu = properties_of(self._launcher.recorder.gpu)
        own = {"kind": "cuda", "arch": f"sm_{get_target_arch((gpu.major, gpu.minor))}"}
        is_open = isinstance(self._target, str) and self._target in ("auto", "cuda")
        return determine_target(own if is_open else self._target, return_object=True)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"a TileLang kernel has no '{name}' in a capture, which simulates it and builds no "
            "binary; check the name, or leave that part out of the capture"
        )

    def _with_outputs(self, inputs: Sequence[Any]) -> list[Any]:
        places = [index for index in range(len(self.params)) if index not in self.out_idx]
        if len(inputs) != len(places):
            raise ValueError(
                f"Kernel expected {len(places)} inputs, but {len(inputs)} are provided."
            )
        given, known = dict(zip(places, inputs, strict=True)), {}
        for index, value in given.items():
            if isinstance(value, int):
                known[self.prim_func.params[index]] = value
            shape = list(getattr(value, "shape", ()))
            if shape:
                shape[-1] *= packing_of(self.params[index].dtype, 8 * value.dtype.itemsize)
            sizes = zip(self.params[index].shape, shape, strict=False)
            known |= {size: n for size, n in sizes if isinstance(size, tvm.tirx.Var)}
        for index in self.out_idx:
            shape = [_size(size, known) for size in self.params[index].shape]
            dtype = self.params[index].torch_dtype()
            if shape:
                shape[-1] //= packing_of(self.params[index].dtype, 8 * dtype.itemsize)
            given[index] = torch.empty(shape, dtype=dtype, device=GPU)
        return [given[index] for index in range(len(self.params))]

    def attempt(self, values: Sequence[Any]) -> tuple[Arguments, Imported]:
        arguments = Arguments({str(index): value for index, value in enumerate(values)})
        recorder = self._launcher.recorder

        def make() -> list[Any]:
            # Unlike this kernel, it takes its outputs as arguments too.
            kernel = SimpleNamespace(
                prim_func=self.prim_func,
                pass_configs=self.pass_configs,
                compile_flags=self.compile_flags,
                target=self._target,
            )
            graph = from_tilelang(
                kernel,
                list(arguments.stand_ins().values()),
                arch=recorder.gpu,
                hints=recorder.hints.get(self.name),
            )
            return list(getattr(graph, "_parts", [graph]))

        return arguments, self._launcher.imported((self, arguments.key), make)

    def __call__(self, *inputs: Any) -> Any:
        values = self._with_outputs(inputs)
        self._launcher.record(self.name, *self.attempt(values))
        outputs = [values[index] for index in self.out_idx]
        return outputs[0] if len(outputs) == 1 else outputs

    def get_profiler(self, tensor_supply_type: Any = tilelang.TensorSupplyType.Auto) -> Any:
        return Profiler(self.params, self.out_idx, tensor_supply_type).with_default_adapter(self)

    def get_tuner_result(self) -> dict[str, Any]:
        return {"latency": self.latency, "config": self.config, "ref_latency": self.ref_latency}

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        return f"// {self.name} is simulated, and its CUDA is not kept\n"


def _tune(launcher: Launcher, tuner: Any, *_: Any, **__: Any) -> Any:
    """Each configuration is tried on the inputs that the autotuner would measure it with."""
    args, keywords = tuner._kernel_parameters or ((), ())
    configs = tuner.configs(*args, **dict(keywords)) if callable(tuner.configs) else tuner.configs
    given = {*dict(keywords), *list(signature(tuner.fn).parameters)[: len(args)]}
    if tuner._function_parameters:
        given = {*dict(keywords), *list(tuner._function_parameters)[: len(args)]}
    compile_it, supply = tuner._ensure_jit_functions()[0], tuner.profile_args.supply_prog
    if given & configs[0].keys():  # the caller has chosen, so no inputs are made
        kernel = compile_it()
        source = kernel.get_kernel_source()
        return AutotuneResult(libcode=source, func=kernel.prim_func, kernel=kernel)
    tried: dict[int, tuple[_Kernel, Imported]] = {}

    def attempt(index: int) -> Imported:
        config = dict(configs[index])
        if "pass_configs" in config:  # TileLang keeps these apart from the kernel's arguments
            config["__pass_configs__"] = config.pop("pass_configs")
        try:
            kernel = compile_it(**config)
        except Exception as fault:
            return Imported(fault=CompileError(str(fault)))
        with launcher.recorder.diverted():
            profiler = kernel.get_profiler(tuner.profile_args.supply_type)
            inputs = supply(profiler._get_params()) if supply else profiler._get_inputs()
            tried[index] = kernel, kernel.attempt(kernel._with_outputs(inputs))[1]
        return tried[index][1]

    best = launcher.fastest(tuner.fn.__name__, range(len(configs)), attempt)
    if best not in tried and (fault := attempt(best).fault) and best not in tried:
        raise fault
    kernel, imported = tried[best]
    kernel.config, kernel.latency = configs[best], launcher.time_us(imported) / 1000
    source = kernel.get_kernel_source()
    return AutotuneResult(kernel.latency, kernel.config, None, source, kernel.prim_func, kernel)


def install(patches: Patches, recorder: Recorder) -> None:
    launcher, jit = Launcher(recorder, "tilelang"), sys.modules["tilelang.jit"]

    def call(original: Any, function: Any, /, *args: Any, **keywords: Any) -> Any:
        for name in {"_kernel_cache", "_call_form_cache", "_tuner_cache"} & vars(function).keys():
            patches.empty_cache(function, name)
        return original(function, *args, **keywords)

    def elaborate(original: Any, function: Any, /, *args: Any, **keywords: Any) -> Any:
        patches.empty_cache(function, "p1_cache")  # a function may have asked what GPU there is
        return original(function, *args, **keywords)

    for name in "_is_lazy_style", "parse_args", "get_tir":
        patches.wrap(JITFunc, name, elaborate)
    patches.set(jit, "cached", partial(_Kernel, launcher))
    patches.wrap(jit.JITImpl, "__call__", call)
    patches.wrap(AutoTuneImpl, "__call__", call)
    patches.set(AutoTuner, "run", lambda *args, **keywords: _tune(launcher, *args, **keywords))
    tilelang_device.install(patches, recorder)
    for module in tilelang.profiler, tilelang.profiler.bench:
        patches.set(module, "do_bench", recorder.benchmark)
