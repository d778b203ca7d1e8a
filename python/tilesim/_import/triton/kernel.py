"""Compiles a Triton kernel for a GPU that is not there, and reads the result."""

import copy
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompilationError, make_backend
from triton.experimental.gluon._runtime import GluonASTSource
from triton.runtime.jit import MockTensor, create_function_from_signature
from triton.tools.tensor_descriptor import TensorDescriptor

from ..._errors import CompileError, InputError
from ..._tensors import Descriptor, Tensor, describe, whole_numbers
from ..cubin import thread_registers
from ..program import Hints, Program
from .reader import is_descriptor, read_module
from .ttgir import Module

Grid = int | Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]
_TMEM_COLUMN_BYTES = 512
_DTYPES = {"float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5", "bool": "int1"}


class _Mock(MockTensor):  # type: ignore[misc]
    """What heuristics and grid functions ask of a torch tensor."""

    def __init__(self, tensor: Tensor) -> None:
        dtype = getattr(triton.language, _DTYPES.get(tensor.dtype, tensor.dtype), None)
        if dtype is None:
            raise InputError(f"Triton has no pointer to {tensor.dtype}; give its bytes, as uint8")
        super().__init__(dtype, tensor.shape)
        self.tensor = tensor

    def stride(self, dimension: int | None = None) -> Any:
        return self.tensor.strides if dimension is None else self.tensor.strides[dimension]

    def numel(self) -> int:
        return math.prod(self.shape)

    def element_size(self) -> int:
        return max(int(self.dtype.primitive_bitwidth) // 8, 1)

    def data_ptr(self) -> int:
        """Only its alignment counts, which decides how wide the compiler makes each access."""
        return self.tensor.offset * self.element_size()

    def zero_(self) -> "_Mock":
        return self

    def size(self, dimension: int | None = None) -> Any:
        return self.shape if dimension is None else self.shape[dimension]


def mocked(value: Any) -> Any:
    if isinstance(value, tuple):
        parts = map(mocked, value)
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    if is_descriptor(value):
        # A copy keeps what decides the compiled code: the padding, and Gluon's layout.
        value = copy.copy(value)
        value.base = mocked(value.base)
        return value
    value = describe(value)
    if isinstance(value, Descriptor):
        tensor = value.tensor
        try:
            return TensorDescriptor(
                _Mock(tensor), list(tensor.shape), list(tensor.strides), list(value.block_shape)
            )
        except (AssertionError, ValueError) as fault:
            raise InputError(f"Triton refuses the descriptor of {tensor}: {fault}") from None
    return _Mock(value) if isinstance(value, Tensor) else value


def unwrap(kernel: Any) -> list[Any]:
    """The autotuners and heuristics around a kernel, then its JITFunction."""
    layers = [kernel]
    while not isinstance(layers[-1], triton.JITFunction):
        if not hasattr(layers[-1], "fn"):
            raise InputError(f"{kernel!r} is no Triton kernel; give a function under @triton.jit")
        layers.append(layers[-1].fn)
    return layers


def _as_launched(value: Any) -> Any:
    """What the user's own heuristics, hooks and grid see. Hooks may change a descriptor."""
    return value if hasattr(value, "data_ptr") else mocked(value)


def _configure(tuner: Any, bound: dict[str, Any]) -> dict[str, Any]:
    if len(tuner.configs) == 1:
        bound = tuner.configs[0].all_kwargs() | bound
    elif missing := tuner.configs[0].kwargs.keys() - bound.keys():
        raise InputError(
            f"the kernel is autotuned over {', '.join(sorted(missing))}; give one "
            "configuration, as in **kernel.configs[0].all_kwargs()"
        )
    alike = (
        c for c in tuner.configs if all(bound.get(k, v) == v for k, v in c.all_kwargs().items())
    )
    if hook := next(alike, tuner.configs[0]).pre_hook:
        hook(bound)
    return bound


def _bind(layers: list[Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    function = layers[-1]
    names = function.arg_names
    if len(args) > len(names):
        raise InputError(f"{len(args)} arguments are given; the kernel takes {', '.join(names)}")
    bound = {**dict(zip(names, args, strict=False)), **keywords}
    for parameter in function.params:
        word = bound.get(parameter.name)
        if isinstance(word, str) and not parameter.is_constexpr:
            raise InputError(f"{parameter.name} is '{word}'; give a number or a tensor")
    bound = {name: _as_launched(value) for name, value in bound.items()}
    for layer in layers[:-1]:
        if isinstance(layer, triton.runtime.Heuristics):
            for name, rule in layer.values.items():
                bound[name] = rule(bound)
        else:
            bound = _configure(layer, bound)
    return bound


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
    return {name: bound[name] for name in named if isinstance(bound[name], int)}


def _compile(
    function: Any, bound: dict[str, Any], placed: set[str], capability: int
) -> tuple[Any, dict[str, Any]]:
    """Specialises as a launch would, since alignment decides which copies are asynchronous."""
    target = GPUTarget("cuda", capability, 32)
    backend = make_backend(target)
    binder = create_function_from_signature(function.signature, function.params, backend)
    try:
        arguments, specialisation, options = binder(**bound)
        named = options | _shared_options(bound, placed)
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
    layers = unwrap(kernel)
    function, bound = layers[-1], _bind(layers, args, keywords)
    placed = set(function.arg_names[: len(args)]) - keywords.keys()
    compiled, arguments = _compile(
        function, {name: mocked(value) for name, value in bound.items()}, placed, capability
    )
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
