"""Gives a function's dynamic sizes and scalars their values, and declares its tensors."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from ..._errors import InputError, NeedsHint
from ..._tensors import Tensor, describe
from ..symbols import expr
from .scope import Scope
from .tir import bits_in, is_global, is_real, kind_of, nodes_in, packing_of, stored_as, variables_in

Given = Mapping[str, Any]  # a launch's arguments, by their parameters' names


def parameter_names(function: Any) -> list[str]:
    return [function.buffer_map.get(each, each).name for each in function.params]


def by_name(function: Any, outputs: Any, args: Sequence[Any], keywords: Given) -> Given:
    """As in a launch, the parameters whose indices are `outputs` may be left out."""
    names = parameter_names(function)
    indices = [outputs] if isinstance(outputs, int) else list(outputs or ())
    inputs = [name for name in names if name not in (names[int(index)] for index in indices)]
    strangers = [name for name in keywords if name not in names]
    if strangers or len(args) > len(names):
        raise InputError(
            f"a finished kernel takes no {', '.join(strangers) or f'{len(args)} arguments'}; "
            f"give it some of {', '.join(names)}, or give the function that makes it"
        )
    return {
        **dict(zip(inputs if len(args) <= len(inputs) else names, args, strict=False)),
        **keywords,
    }


def _sizes(buffer: Any, tensor: Tensor) -> list[tuple[Any, int]]:
    """Pairs of what is declared and what is given. A stride along a size of 1 is never used."""
    packing = packing_of(buffer.dtype, bits_in(tensor.dtype))
    shape = [*tensor.shape[:-1], *(n * packing for n in tensor.shape[-1:])]
    strides = [*(n * packing for n in tensor.strides[:-1]), *tensor.strides[-1:]]
    steps = zip(buffer.strides, strides, shape, strict=False)
    used = [(stride, n) for stride, n, size in steps if size > 1 or "Var" in kind_of(stride)]
    return [*zip(buffer.shape, shape, strict=False), *used]


def _solve(scope: Scope, declared: Any, size: int) -> None:
    """Takes a size such as `n`, or `n + 1`."""
    missing = [name for name in variables_in(declared) if name not in scope.values]
    if len(missing) == 1:
        trials = (scope.inner(values={**scope.values, missing[0]: expr(n)}) for n in (0, 1))
        origin, following = (trial.size(declared) for trial in trials)
        if following > origin and (size - origin) % (following - origin) == 0:
            scope.values[missing[0]] = expr((size - origin) // (following - origin))


def _ask(scope: Scope, function: Any, needed: set[Any], tensors: Mapping[Any, Tensor]) -> None:
    """Nothing can be read without the sizes, so the other hints are told from the data's flow."""
    hints = scope.program.hints
    missing = {name.name for name in needed if name not in scope.values} - hints.keys()
    if not missing:
        return
    scalars = (each for each in function.params if each in scope.flow.steering)
    missing |= {each.name for each in scalars if each not in scope.values} - hints.keys()
    known = {buffer for buffer, tensor in tensors.items() if tensor.values is not None}
    tables = (b for b in function.buffer_map.values() if scope.flow.steers(b) and b not in known)
    keys = (*sorted(missing), *(each.name for each in tables if each.name not in hints))
    source = scope.source
    raise NeedsHint(
        f"{source.file}:{source.line}: the launch depends on values that are not given; give "
        f"hints={{{', '.join(f'{key!r}: ...' for key in keys)}}}",
        source.file,
        source.line,
        keys,
    )


def declare(scope: Scope, function: Any, given: Given) -> None:
    """What no argument settles comes from hints."""
    arguments = {name: describe(value) for name, value in given.items()}
    buffers = list(dict.fromkeys(function.buffer_map.values()))
    if len(buffers) < len(function.buffer_map):
        scope.source.warn(
            "TileLang makes one tensor of parameters that share a T.Tensor object; "
            "call T.Tensor once for each"
        )
    scalars = [each for each in function.params if each not in function.buffer_map]
    for scalar in scalars:
        if isinstance(arguments.get(scalar.name), numbers.Integral) and not is_real(scalar):
            scope.values[scalar] = expr(int(arguments[scalar.name]))
    for buffer in buffers:
        if not isinstance(arguments.get(buffer.name), Tensor | None):
            raise InputError(
                f"'{buffer.name}' is given {arguments[buffer.name]!r}; give it a tensor, or None"
            )
    tensors = {b: arguments[b.name] for b in buffers if isinstance(arguments.get(b.name), Tensor)}
    pairs = [pair for buffer, tensor in tensors.items() for pair in _sizes(buffer, tensor)]
    for declared, size in sorted(pairs, key=lambda pair: "Var" not in kind_of(pair[0])):
        _solve(scope, declared, size)
    sizes = {v for b in buffers for size in (*b.shape, *b.strides) for v in variables_in(size)}
    launches = (n for n in nodes_in(function.body) if getattr(n, "attr_key", "") == "thread_extent")
    sizes |= {name for n in launches for name in variables_in(n.value) if name in set(scalars)}
    _ask(scope, function, sizes, tensors)
    scope.program.scalars |= {name.name for name in (*sizes, *scalars)}
    for buffer in buffers:
        declare_tensor(scope, buffer, tensors.get(buffer))


def declare_tensor(scope: Scope, buffer: Any, given: Tensor | None = None) -> None:
    tensor, source = scope.described(buffer), scope.source
    tensor.memory = object()
    if given is not None:
        fits = all(scope.size(declared) == size for declared, size in _sizes(buffer, given))
        same = bits_in(given.dtype) == bits_in(stored_as(buffer.dtype)) or bits_in(buffer.dtype) < 8
        if not fits or not same or len(given.shape) != len(tensor.shape):
            raise InputError(
                f"{source.file}:{source.line}: '{buffer.name}' is given {given}; "
                f"give it the {tensor} that the kernel declares",
                source.file,
                source.line,
            )
        tensor.memory = tensor.memory if given.memory is None else given.memory
        tensor.offset = given.offset * bits_in(given.dtype) // bits_in(tensor.dtype)
        tensor.values = given.values
    name = buffer.name
    while name in scope.program.tensors:  # workspaces may share a name
        name += "_"
    scope.program.tensors[name], scope.tensors[buffer.data] = tensor, name


def workspaces_of(statement: Any) -> list[Any]:
    kind = kind_of(statement)
    own = [statement.buffer] if kind == "AllocBuffer" else getattr(statement, "alloc_buffers", ())
    return list(filter(is_global, own))
