"""Stand-ins for a kernel's arguments."""

import math
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from ._errors import InputError

# A dtype's spellings in tilesim, torch, TileLang, Triton and MLIR, after torch's own.
_SPELLINGS = (
    "float64 f64 fp64 double",
    "float32 f32 fp32 float tf32",
    "float16 f16 fp16 half",
    "bfloat16 bf16",
    "float8_e4m3fn fp8 float8_e4m3 fp8e4nv f8E4M3FN",
    "float8_e5m2 fp8e5 f8E5M2",
    "float4_e2m1fn fp4 f4E2M1FN",
    "bool int1 i1",
    *(f"int{bits} i{bits}" for bits in (8, 16, 32, 64)),
    "uint8 u8 float4_e2m1fn_x2 float8_e8m0fnu",  # a pair of fp4, and a block's scale, are bytes
    *(f"uint{bits} u{bits}" for bits in (16, 32, 64)),
)
_DTYPES = {name: names.split()[0] for names in _SPELLINGS for name in names.split()}


def dtype_name(dtype: object) -> str:
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    if name not in _DTYPES:
        known = ", ".join(names.split()[0] for names in _SPELLINGS)
        raise InputError(f"unknown dtype '{name}'; use one of {known}")
    return _DTYPES[name]


def whole_numbers(given: Any, what: str) -> tuple[int, ...]:
    """One, or several."""
    try:
        is_one = not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0
        return tuple(map(operator.index, [given] if is_one else given))
    except TypeError:
        raise InputError(f"{what} is {given!r}; give whole numbers") from None


class Tensor:
    """A tensor with no data. Strides count elements, and default to rows one after another.

    Tensors with equal `memory` are views of one allocation, each `offset` elements into it.
    `values` are the elements of an integer tensor, and serve as its hint.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        dtype: object,
        strides: Sequence[int] | None = None,
        *,
        memory: Hashable = None,
        offset: int = 0,
        values: Any = None,
    ) -> None:
        self.shape = whole_numbers(shape, "a tensor's shape")
        self.dtype = dtype_name(dtype)
        strides = _packed(self.shape) if strides is None else strides
        self.strides = whole_numbers(strides, "a tensor's stride")
        self.offset = whole_numbers([offset], "a tensor's offset")[0]
        self.memory, self.values = memory, values
        self.allocated = 0  # the elements of its whole memory, where that is known
        if len(self.strides) != len(self.shape) or min((*self.shape, *self.strides, offset)) < 0:
            raise InputError(f"{self} is malformed; give each size a stride, and none below 0")

    @property
    def span(self) -> int:
        """The elements of memory from its first to its last."""
        sides = zip(self.shape, self.strides, strict=True)
        return 1 + sum((size - 1) * stride for size, stride in sides) if all(self.shape) else 0

    @property
    def is_packed(self) -> bool:
        sides = zip(self.shape, self.strides, _packed(self.shape), strict=True)
        return all(size == 1 or stride == packed for size, stride, packed in sides)

    def __repr__(self) -> str:
        offset = f", offset={self.offset}" if self.offset else ""
        return f"Tensor({self.shape}, {self.dtype!r}, {self.strides}{offset})"


def _packed(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[i + 1 :]) for i in range(len(shape))]


class Descriptor:
    """A Triton tensor descriptor that the host makes."""

    def __init__(self, tensor: Tensor, block_shape: Sequence[int]) -> None:
        self.tensor: Tensor = describe(tensor)
        self.block_shape = whole_numbers(block_shape, "a descriptor's block")
        if not isinstance(self.tensor, Tensor):
            raise InputError(f"a descriptor is made of {tensor!r}; give a tensor")


def _from_torch(value: Any) -> Tensor:
    tensor = Tensor(value.shape, value.dtype, value.stride())
    held = getattr(value, "base", value)  # under triton.reinterpret
    if hasattr(held, "untyped_storage"):
        from torch.multiprocessing.reductions import StorageWeakRef

        # Tensors with no data all have the address 0, so the storage itself tells them apart.
        storage = held.untyped_storage()
        tensor.memory, tensor.offset = StorageWeakRef(storage), int(held.storage_offset())
        tensor.allocated = storage.nbytes() // held.element_size()
        if held is value and "float" not in str(value.dtype) and storage.device.type != "meta":
            tensor.values = value  # read only if the kernel's course depends on it
    return tensor


def describe(value: Any) -> Any:
    """Puts stand-ins in place of torch's tensors and Triton's descriptors."""
    if isinstance(value, tuple):
        parts = map(describe, value)
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    if hasattr(value, "base") and hasattr(value, "block_shape"):
        base = describe(value.base)
        place = {"memory": base.memory, "offset": base.offset}
        return Descriptor(
            Tensor(value.shape, base.dtype, value.strides, **place), value.block_shape
        )
    if isinstance(getattr(value, "tensor", None), Tensor) and hasattr(value, "data_ptr"):
        return value.tensor  # a frontend's mock of one
    if hasattr(value, "data_ptr") and hasattr(value, "shape"):
        return _from_torch(value)
    return value
