"""A launch's arguments, as its autotuners and heuristics complete them, with mocks for tensors."""

import copy
import math
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import triton
from triton.runtime.jit import MockTensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ..._errors import InputError
from ..._kernel_call import left_open, spelled
from ..._tensors import Descriptor, Tensor, describe
from .reader import is_descriptor

_DTYPES = {"float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5", "bool": "int1"}


class _Mock(MockTensor):  # type: ignore[misc]
    """What heuristics and grid functions ask of a torch tensor."""

    def __init__(self, tensor: Tensor, dtypes: Any = None) -> None:
        """Its dtype is that of the module `dtypes`, or else Triton's."""
        dtype = getattr(triton.language, _DTYPES.get(tensor.dtype, tensor.dtype), None)
        if dtype is None:
            raise InputError(f"Triton has no pointer to {tensor.dtype}; give its bytes, as uint8")
        super().__init__(getattr(dtypes, tensor.dtype, dtype), tensor.shape)
        self.tensor, self._element_bytes = tensor, max(int(dtype.primitive_bitwidth) // 8, 1)

    def stride(self, dimension: int | None = None) -> Any:
        return self.tensor.strides if dimension is None else self.tensor.strides[dimension]

    def numel(self) -> int:
        return math.prod(self.shape)

    def element_size(self) -> int:
        return self._element_bytes

    def data_ptr(self) -> int:
        """Only its alignment counts, which decides how wide the compiler makes each access."""
        return self.tensor.offset * self.element_size()

    def zero_(self) -> "_Mock":
        return self

    def size(self, dimension: int | None = None) -> Any:
        return self.shape if dimension is None else self.shape[dimension]


def mocked(value: Any, dtypes: Any = None) -> Any:
    if isinstance(value, tuple):
        parts = (mocked(part, dtypes) for part in value)
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    if is_descriptor(value):
        # A copy keeps what decides the compiled code: the padding, and Gluon's layout.
        value = copy.copy(value)
        value.base = mocked(value.base, dtypes)
        return value
    value = describe(value)
    if isinstance(value, Descriptor):
        tensor = value.tensor
        try:
            return TensorDescriptor(
                _Mock(tensor, dtypes),
                list(tensor.shape),
                list(tensor.strides),
                list(value.block_shape),
            )
        except (AssertionError, ValueError) as fault:
            raise InputError(f"Triton refuses the descriptor of {tensor}: {fault}") from None
    return _Mock(value, dtypes) if isinstance(value, Tensor) else value


def unwrap(kernel: Any) -> list[Any]:
    """The autotuners and heuristics around a kernel, then its JITFunction."""
    layers = [kernel]
    while not isinstance(layers[-1], triton.JITFunction):
        if not hasattr(layers[-1], "fn"):
            raise InputError(f"{kernel!r} is no Triton kernel; give a function under @triton.jit")
        layers.append(layers[-1].fn)
    return layers


def _as_launched(value: Any) -> Any:
    """What the user's own heuristics, hooks and grid see. Hooks may change a descriptor.

    They compare dtypes with torch's, which they cannot do unless torch has been imported.
    """
    return value if hasattr(value, "data_ptr") else mocked(value, sys.modules.get("torch"))


def _configure(tuner: Any, bound: dict[str, Any]) -> dict[str, Any]:
    missing = tuner.configs[0].kwargs.keys() - bound.keys()
    if missing and len(tuner.configs) > 1:
        raise InputError(
            f"the kernel is autotuned over {', '.join(sorted(missing))}; give one "
            "configuration, as in **kernel.configs[0].all_kwargs()"
        )
    rest, *others = left_open(tuner.configs, bound)
    if others:
        warnings.warn(
            f"tilesim: several of the autotuner's configurations fit these arguments, and the "
            f"first is taken ({spelled(rest)}); give all of the one that you mean",
            stacklevel=2,
        )
    bound = rest | bound
    alike = (
        c for c in tuner.configs if all(bound.get(k, v) == v for k, v in c.all_kwargs().items())
    )
    if hook := next(alike, tuner.configs[0]).pre_hook:
        hook(bound)
    return bound


def bind(layers: list[Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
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
