"""Compiles a Triton kernel for a GPU that is not there, and reads the result."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompilationError, make_backend
from triton.experimental.gluon._runtime import GluonASTSource
from triton.runtime import driver
from triton.runtime.jit import create_function_from_signature

from ..._errors import CompileError, InputError
from ..._tensors import whole_numbers
from ..cubin import thread_registers
from ..program import Hints, Program
from .arguments import bind, mocked, unwrap
from .reader import read_module
from .ttgir import Module

Grid = int | Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]
_TMEM_COLUMN_BYTES = 512


@contextmanager
def _as_if_present(target: Any) -> Iterator[None]:
    """A kernel may branch on the driver's target, and Triton's cache does not record the answer."""
    active = driver._active

    class Driver:
        def get_current_target(self) -> Any:
            return target

        def __getattr__(self, name: str) -> Any:
            return getattr(active or driver.default, name)

    with patch.object(driver, "_active", Driver()):
        yield


def _refusal(function: Any, fault: BaseException) -> CompileError:
    """A fault in a function that the kernel calls is at the end of a chain."""
    while isinstance(fault.__cause__, CompilationError):
        fault = fault.__cause__
    cause = "" if not fault.__cause__ or str(fault.__cause__) in str(fault) else fault.__cause__
    code = function.fn.__code__
    place = code.co_filename, code.co_firstlineno
    message = f"{place[0]}:{place[1]}: Triton cannot compile {function.__name__}: {fault}\n{cause}"
    return CompileError(message.rstrip(), *place)


def _shared_options(bound: Mapping[str, Any], placed: set[str]) -> dict[str, Any]:
    """A keyword such as num_warps is also an option where the kernel has a parameter of its name.

    An argument that is `placed` by position is not, and `arch` is the simulated GPU's.
    """
    named = bound.keys() - placed - {"arch"}
    values = {name: getattr(bound[name], "value", bound[name]) for name in named}  # of a constexpr
    whole = {name: value for name, value in values.items() if isinstance(value, Integral)}
    return {name: value if isinstance(value, bool) else int(value) for name, value in whole.items()}


def _compile(
    function: Any, bound: dict[str, Any], placed: set[str], target: Any
) -> tuple[Any, dict[str, Any]]:
    """Specialises as a launch would, since alignment decides which copies are asynchronous."""
    backend = make_backend(target)
    binder = create_function_from_signature(function.signature, function.params, backend)
    try:
        arguments, specialisation, options = binder(**bound)
        named = options | _shared_options(bound, placed)
        named["debug"] = named.get("debug", function.debug) or triton.knobs.runtime.debug
        options, *source = function._pack_args(backend, named, arguments, specialisation, options)
    except (TypeError, KeyError, ValueError, AssertionError) as fault:
        cause = str(fault).replace("dynamic_func()", function.__name__)
        raise InputError(f"{cause}; the kernel takes {', '.join(function.arg_names)}") from None
    try:
        language = GluonASTSource if function.is_gluon() else ASTSource
        compiled = triton.compile(language(function, *source), target=target, options=vars(options))
    except Exception as fault:
        raise _refusal(function, fault) from fault
    return compiled, arguments


def _in_own_file(ttgir: str, function: Any) -> str:
    """Triton's cache gives the same kernel of another file, as in a copy of a project."""
    code = function.fn.__code__
    first = re.search(r'^#loc = loc\(("(?:\\.|[^"\\])*"):(\d+):', ttgir, re.MULTILINE)
    if not first or not 0 <= int(first[2]) - code.co_firstlineno <= len(function.raw_src):
        return ttgir
    escaped = "".join(f"\\{byte:02X}" for byte in os.fsencode(code.co_filename))
    return ttgir.replace(f"{first[1]}:", f'"{escaped}":')


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(kind, tuple):
        for i, parts in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}.{i}", *parts)
    elif kind != "constexpr":
        yield name, value


def read(
    kernel: Any,
    args: Sequence[Any],
    keywords: Mapping[str, Any],
    grid: Grid,
    capability: int,
    hints: Hints | None,
) -> Program:
    layers, target = unwrap(kernel), GPUTarget("cuda", capability, 32)
    function = layers[-1]
    placed = set(function.arg_names[: len(args)]) - keywords.keys()
    with _as_if_present(target):
        bound = bind(layers, args, keywords)
        mocks = {name: mocked(value) for name, value in bound.items()}
        compiled, arguments = _compile(function, mocks, placed, target)
        ctas = whole_numbers(grid({**arguments, **bound}) if callable(grid) else grid, "the grid")
    if not 1 <= len(ctas) <= 3:
        raise InputError(f"the grid has {len(ctas)} axes; give it 1 to 3")
    module = Module(
        _in_own_file(compiled.asm["ttgir"], function), str(Path(triton.__file__).parent)
    )
    module.fuses = compiled.metadata.enable_fp_fusion
    kinds = compiled.src.signature.items()
    given = [pair for name, kind in kinds for pair in _flattened(name, kind, arguments[name])]
    program = read_module(module, function.__name__, given, list(ctas), hints)
    program.doc = f"compiled by Triton {triton.__version__} for sm_{capability}"
    program.shared_bytes = compiled.metadata.shared
    program.tmem_bytes = (compiled.metadata.tmem_size or 0) * _TMEM_COLUMN_BYTES
    program.thread_registers = thread_registers(compiled.asm["cubin"])
    program.add_idle_warps(compiled.metadata.num_warps)
    return program
