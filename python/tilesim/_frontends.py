"""TileLang and Triton kernels as graphs. Neither compiler is imported until it is asked for."""

import importlib
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ._arch import Arch, ArchLike, as_arch
from ._errors import InputError
from ._faults import named_faults
from ._graph import Graph
from ._import.program import Hints, Program
from ._launches import Launches

# Oldest first. Each stands for the versions that begin with it.
_TESTED = {"triton": ("3.7", "3.8", "3.9"), "tilelang": ("0.1.16",)}


def require(compiler: str) -> None:
    tested = _TESTED[compiler]
    remedy = f"pip install '{compiler}=={tested[-1]}.*'"
    try:
        version = importlib.import_module(compiler).__version__
    except ImportError as missing:
        raise ImportError(f"this needs {compiler} ({missing}); run {remedy}") from None
    if not any(re.match(rf"{re.escape(each)}(?!\d)", version) for each in tested):
        warnings.warn(
            f"tilesim is tested with {compiler} {', '.join(tested)}, and may misread the kernels "
            f"of {version}; run {remedy}",
            stacklevel=3,
        )


def _capability(arch: Arch) -> int:
    if arch["tensor.tcgen05"] or arch["tensor.wgmma"]:
        return 100 if arch["tensor.tcgen05"] else 90
    return 120 if arch["tma.bandwidth"] else 89 if arch["tensor.flops_per_cycle.fp8"] else 80


def _arguments(
    args: Sequence[Any] | Mapping[str, Any], keywords: dict[str, Any]
) -> tuple[Sequence[Any], dict[str, Any]]:
    if not isinstance(args, Sequence | Mapping) or isinstance(args, str):
        raise InputError(f"the arguments are {args!r}; give a tuple of them, or a dictionary")
    return ((), {**args, **keywords}) if isinstance(args, Mapping) else (args, keywords)


def _graph(program: Program, arch: Arch) -> Graph:
    from ._import.dot import write_graph  # it needs numpy

    text, tensors = write_graph(program, arch)
    graph = Graph.parse(text, f"{program.name}.dot")
    graph.arch, graph._tensors = arch, tensors
    return graph


def triton_graph(
    kernel: Any,
    args: Sequence[Any],
    keywords: Mapping[str, Any],
    grid: Any,
    gpu: Arch,
    hints: Hints | None,
) -> Graph:
    """With the launch's keywords kept apart, so that any name can be one."""
    with named_faults(kernel):
        from ._import.triton.kernel import read

        return _graph(read(kernel, args, keywords, grid, _capability(gpu), hints), gpu)


def from_triton(
    kernel: Any,
    args: Sequence[Any] | Mapping[str, Any],
    grid: int | Sequence[int] | Callable[[dict[str, Any]], Sequence[int]],
    /,
    *,
    arch: ArchLike,
    hints: Hints | None = None,
    **keywords: Any,
) -> Graph:
    """The graph of `kernel[grid](*args, **keywords)`, with a Tensor for each tensor."""
    require("triton")
    gpu = as_arch(arch)
    graph = triton_graph(kernel, *_arguments(args, keywords), grid, gpu, hints)
    graph._import = partial(from_triton, kernel, args, grid, arch=gpu, hints=hints, **keywords)
    return graph


def from_tilelang(
    kernel: Any,
    args: Sequence[Any] | Mapping[str, Any] = (),
    /,
    *,
    arch: ArchLike,
    hints: Hints | None = None,
    pass_configs: Mapping[str, Any] | None = None,
    thread_registers: int | None = None,
    part: int | None = None,
    **keywords: Any,
) -> Graph:
    """The graph of a prim_func, or of what a function makes from `args` and `keywords`.

    `thread_registers` saves running nvcc to learn it; 0 asks for an estimate. Several T.Kernel
    blocks make a graph of launches, unless `part` chooses one of them, from 0.
    """
    require("tilelang")
    gpu = as_arch(arch)
    with named_faults(kernel):
        from ._import.tilelang.kernel import Target, read_all

        target = Target(
            _capability(gpu), int(gpu["sm.count"]), pass_configs or {}, thread_registers, part
        )
        programs = read_all(kernel, *_arguments(args, keywords), target, hints)
        parts = [_graph(program, gpu) for program in programs]
        graph = parts[0] if len(parts) == 1 else Launches(programs[0].name, parts)
    graph._import = partial(
        from_tilelang,
        kernel,
        args,
        arch=gpu,
        hints=hints,
        pass_configs=pass_configs,
        thread_registers=thread_registers,
        part=part,
        **keywords,
    )
    return graph
