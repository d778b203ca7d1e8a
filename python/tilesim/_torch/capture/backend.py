"""PyTorch's CUDA backend, replaced by kernels that record a step and make its results."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import torch

from ..calls import Call, Software, Step
from ..operators import step_of
from . import device, extensions, host, values
from .memory import (
    Values,
    allocation_of,
    host_view,
    mapped,
    mark_written,
    new_storage,
    new_tensor,
    on_host,
    operand_of,
    resize,
    tensors_in,
    unobserved,
    values_of,
)
from .patches import Patches
from .recorder import Recorder, unsupported
from .schemas import Invocation
from .shapes import Layout, layout_of, result_layouts

aten = torch.ops.aten
# These have one kernel for all devices, which reaches the GPU without another operator.
_ALSO_REPLACED = (aten.copy_.default, aten.convolution.default)
# These have kernels for CUDA that launch nothing themselves.
_LEFT_ALONE = {"set_", "is_set_to", "_transformer_encoder_layer_fwd"}
_ALL_ON_THE_GPU = {"addmm", "baddbmm", "bmm", "convolution", "index_select", "mm"}
_HOST_COPY = "it copies between the host and the GPU"
_MOST_HOST_ELEMENTS = 1 << 28


@cache
def _replaced_operators() -> list[Any]:
    found = list(_ALSO_REPLACED)
    for full_name in torch._C._dispatch_get_all_op_names():
        name, _, overload = full_name.removeprefix("aten::").partition(".")
        if "::" not in name and torch._C._dispatch_has_kernel_for_dispatch_key(full_name, "CUDA"):
            operator = getattr(getattr(aten, name), overload or "default")
            if not operator.is_view and name not in _LEFT_ALONE:
                found.append(operator)
    return found


def software() -> Software:
    major, minor = map(int, torch.version.cuda.split(".")[:2])
    matmul, convolution = torch.backends.cuda.matmul, torch.backends.cudnn.conv
    return Software(
        (major, minor), matmul.fp32_precision == "tf32", convolution.fp32_precision == "tf32"
    )


def _check_devices(call: Invocation) -> None:
    """Only indices, lengths and single numbers may stay on the host."""
    if torch.Tag.pointwise in call.operator.tags or call.name in _ALL_ON_THE_GPU:
        if any(each.is_cpu and each.dim() for each in call.read + call.written):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"cuda:0 and cpu! (in {call.full_name})"
            )


def _allocated(layout: Any) -> Any:
    if not isinstance(layout, Layout):
        return layout
    return new_tensor(layout.shape, layout.strides, layout.dtype)


def _results(call: Invocation, layouts: Any) -> Any:
    """New tensors, or the arguments that the operator returns."""
    if call.outs:
        made = layouts if isinstance(layouts, tuple) else [layouts]
        for out, layout in zip(call.outs, made, strict=False):
            if isinstance(layout, Layout) and out.shape != layout.shape:
                resize(out, layout.shape, layout.strides)
    returns = call.operator._schema.returns
    if not returns:
        return None
    if returns[0].alias_info is None:
        return mapped(layouts, _allocated)
    returned = call.outs or call.written
    return returned[0] if len(returns) == 1 else tuple(returned[: len(returns)])


class Backend:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._special: dict[str, Callable[[Invocation], Any]] = {
            "_efficientzerotensor": self._zeros,
            "_local_scalar_dense": self._item,
            "copy_": self._copy,
            "empty": self._empty,
            "empty_strided": self._empty,
            "equal": self._equal,
            "index": self._index,
            "record_stream": lambda call: None,
            "resize_": self._resize,
        }

    def kernel(self, operator: Any, /, *args: Any, **keywords: Any) -> Any:
        with unobserved():
            call = Invocation(operator, args, keywords)
            if keywords.get("device"):
                device.select(keywords["device"].index or 0)
            special = self._special if operator.namespace == "aten" else {}
            return special.get(call.name, self._launch)(call)

    def _record(self, call: Invocation, results: Any) -> None:
        outputs = tensors_in(results)
        if (touched := outputs or call.written) and not any(each.numel() for each in touched):
            if call.name != "nonzero":
                return
        made = results if isinstance(results, list | tuple) else [results]
        flat = [each for part in made for each in (part if isinstance(part, list) else [part])]
        operands = {i: operand_of(t) for i, t in enumerate(flat) if isinstance(t, torch.Tensor)}
        described = Call(call.name, call.plain_inputs(), self._recorder.gpu, software(), operands)
        self._recorder.add(step_of(described, call.operator.namespace))

    def _launch(self, call: Invocation) -> Any:
        _check_devices(call)
        is_sized_by_data = torch.Tag.dynamic_output_shape in call.operator.tags
        if is_sized_by_data and call.name != "index":
            return self._launch_on_host(call)
        try:
            layouts = None
            if call.operator._schema.returns:
                layouts = result_layouts(call.operator, call.args, call.keywords)
        except NotImplementedError:
            return self._launch_on_host(call)
        results = _results(call, layouts)
        written = set(map(id, call.written))
        new = [each for each in tensors_in(results) if id(each) not in written]
        values.fill_in(call, new, self._recorder.generator)
        self._record(call, results)
        return results

    def _launch_on_host(self, call: Invocation) -> Any:
        """For an operator whose results' shapes are known only by running it."""
        quality = values.quality(call)
        try:
            if any(each.numel() > _MOST_HOST_ELEMENTS for each in call.read):
                raise NotImplementedError("its inputs are too large")
            computed = values.compute(call, self._recorder.generator)
        except NotImplementedError as fault:
            raise unsupported(
                f"the shapes of {call.full_name}'s results cannot be found without a GPU "
                f"({str(fault).split('.')[0]}); give it a fake kernel with "
                "torch.library.register_fake, or leave it out of the capture"
            ) from None
        if quality != Values.COMPUTED and torch.Tag.dynamic_output_shape in call.operator.tags:
            self._recorder.steered(f"the size of {call.full_name}'s result")
        results = _results(call, mapped(computed, layout_of))
        for tensor, result in zip(tensors_in(results), tensors_in(computed), strict=True):
            values.keep(tensor, result, quality)
        self._record(call, results)
        return results

    def _empty(self, call: Invocation) -> Any:
        return _allocated(result_layouts(call.operator, call.args, call.keywords))

    def _zeros(self, call: Invocation) -> Any:
        return torch.zeros(*call.args, **call.keywords)

    def _resize(self, call: Invocation) -> Any:
        layout = result_layouts(call.operator, call.args, call.keywords)
        resize(call.args[0], layout.shape, layout.strides)
        return call.args[0]

    def _host_copy(self, name: str, tensor: Any) -> None:
        operand = operand_of(tensor)
        shapes = f"{operand.dtype}{list(operand.shape)}"
        self._recorder.add(Step(f"aten::{name}", refusal=_HOST_COPY, shapes=shapes))

    def _read(self, name: str, tensor: Any) -> Any:
        self._host_copy(name, tensor)
        if values_of(tensor) != Values.COMPUTED:
            self._recorder.steered("what the host reads")
        return on_host(tensor)

    def _item(self, call: Invocation) -> Any:
        return self._read(call.name, call.args[0]).item()

    def _copy(self, call: Invocation) -> Any:
        target, source = call.args[:2]
        if not target.numel() or target.is_meta:
            return target
        if not target.is_cuda:
            found = self._read(call.name, source)
            is_absent = values_of(source) == Values.ABSENT
            return host.blank(target) if is_absent else target.copy_(found)
        if not isinstance(source, torch.Tensor):
            source = torch.tensor(source, dtype=target.dtype, device="cpu")
        if source.is_cuda:
            return self._launch(call)
        self._host_copy(call.name, target)
        if allocation_of(target).is_small:
            host_view(target).copy_(source)
        mark_written(target, Values.COMPUTED)
        return target

    def _equal(self, call: Invocation) -> bool:
        left, right = call.args
        if left.shape != right.shape:
            return False
        is_equal = bool((left == right).all().item())
        return is_equal or values.quality(call) == Values.ABSENT

    def _index(self, call: Invocation) -> Any:
        """A mask becomes the indices of its elements first."""

        def expanded() -> Iterator[Any]:
            for index in call.args[1]:
                is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
                yield from index.nonzero().unbind(1) if is_mask else [index]

        source = call.args[0]
        indices = [i if i is None else i.to(source.device) for i in expanded()]
        return self._launch(Invocation(call.operator, (source, indices), call.keywords))


def _new_storage(cls: Any, *args: Any, **keywords: Any) -> Any:
    """Loading and deep copies make a storage directly."""
    if torch.device(keywords.get("device") or "cpu").type == "cuda":
        return new_storage(args[0] if args else 0)
    return torch._C.StorageBase.__new__(cls, *args, **keywords)


def install(patches: Patches, recorder: Recorder) -> None:
    backend = Backend(recorder)
    for operator in _replaced_operators():
        patches.kernel(operator, "CUDA", partial(backend.kernel, operator))
    extensions.install(patches, recorder, backend.kernel)
    patches.kernel(aten.set_.default, "CUDA", lambda tensor: tensor.set_(new_storage(0)))
    patches.set(torch.UntypedStorage, "__new__", staticmethod(_new_storage))
