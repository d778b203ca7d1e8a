"""The call that imported a kernel, and the changes to its arguments that are worth trying."""

import contextlib
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ._graph import Graph

Arguments = dict[str, Any]
_STAGES = re.compile(r"(\w+_)?stages?", re.IGNORECASE)
_THREADS = re.compile(r"(num_|block_)?threads|threads?_num|threads_per_(block|cta)", re.IGNORECASE)
TRITON_DEFAULTS = {"num_warps": 4, "num_stages": 3}
_WARP_THREADS, _MOST_WARPS = 32, 32


def _layers(kernel: Any) -> list[Any]:
    """Triton's autotuners and heuristics, then its jit function."""
    return [kernel] if hasattr(kernel, "params") else [kernel, *_layers(kernel.fn)]


def _parameters_of(kernel: Any) -> Mapping[str, inspect.Parameter]:
    if hasattr(kernel, "arg_names"):
        kernel = _layers(kernel)[-1]
    kernel = getattr(kernel, "jit_impl", kernel)
    try:
        return (getattr(kernel, "signature", None) or inspect.signature(kernel)).parameters
    except (TypeError, ValueError):
        return {}


def with_changes(
    kernel: Any, args: Sequence[Any], keywords: Mapping[str, Any], changes: Mapping[str, Any]
) -> tuple[list[Any], Arguments]:
    """An argument that was given by position is replaced where it stands."""
    names = list(_parameters_of(kernel))[: len(args)]
    placed = [changes.get(name, value) for name, value in zip(names, args, strict=False)]
    named = {name: value for name, value in changes.items() if name not in names}
    return [*placed, *args[len(names) :]], {**keywords, **named}


def spelled(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in arguments.items())


def left_open(configs: Sequence[Any], given: Mapping[str, Any]) -> list[Arguments]:
    """What each of Triton's configurations that are nearest to `given` would add to it.

    They have its tile sizes, and differ from it in the fewest options. With none, nothing is added.
    """

    def differences(settings: Arguments) -> int:
        return sum(given.get(name, value) != value for name, value in settings.items())

    alike = [c.all_kwargs() for c in configs if len(configs) == 1 or not differences(c.kwargs)]
    rests = [(differences(c), {n: v for n, v in c.items() if n not in given}) for c in alike]
    least = min(((count, len(rest)) for count, rest in rests), default=None)
    nearest = {spelled(rest): rest for count, rest in rests if (count, len(rest)) == least}
    return list(nearest.values()) or [{}]


class KernelCall:
    """Of from_triton or from_tilelang."""

    def __init__(self, call: "partial[Graph]") -> None:
        self._call = call
        self.kernel, args, *self._grid = call.args
        self.is_triton = bool(self._grid)
        self._mapped = args if isinstance(args, Mapping) else None
        self._args: Sequence[Any] = args if self._mapped is None else ()
        parameters = _parameters_of(self.kernel)
        own = inspect.signature(call.func).parameters
        keywords = {name: value for name, value in call.keywords.items() if name not in own}
        self._named = {**(self._mapped or {}), **keywords}
        self.given = dict(zip(parameters, self._args, strict=False)) | self._named
        self.defaults = (TRITON_DEFAULTS if self.is_triton else {}) | {
            name: each.default
            for name, each in parameters.items()
            if each.default is not each.empty
        }
        self.fixed: set[str] = set()  # by heuristics, which overrule a caller
        self._tuned: Arguments = {}  # kept in each change, which might choose another configuration
        for layer in _layers(self.kernel) if self.is_triton else []:
            self.fixed.update(getattr(layer, "values", ()))
            self._tuned |= left_open(getattr(layer, "configs", ()), self.given)[0]
        self.values = self.defaults | self._tuned | self.given
        # A parameter of an option's name sets the option only as a keyword, so the two may differ.
        launch = TRITON_DEFAULTS | self._tuned | self._named
        self._options = {name: launch[name] for name in TRITON_DEFAULTS if self.is_triton}

    def __call__(self, changes: Arguments) -> Graph:
        changes = self._tuned | changes
        args, keywords = with_changes(self.kernel, self._args, self._call.keywords, changes)
        keywords |= {name: changes[name] for name in changes.keys() & self._options.keys()}
        given = args if self._mapped is None else self._mapped
        return self._call.func(self.kernel, given, *self._grid, **keywords)

    def neighbours(self, spills: bool) -> Iterator[Arguments]:
        for name, value in (*self.values.items(), *self._options.items()):
            if type(value) is not int or name in self.fixed:
                continue
            if _STAGES.fullmatch(name):
                # TileLang's 0 stages are no pipeline, as Triton's 1 is.
                yield from ({name: n} for n in (value - 1, value + 1) if n >= self.is_triton)
            elif name == "num_warps" if self.is_triton else _THREADS.fullmatch(name):
                warp = 1 if self.is_triton else _WARP_THREADS
                # Fewer warps would only spill more, and such a kernel can take minutes to compile.
                near = [value * 2] if spills else [value // 2, value * 2]
                counts = (n for n in near if n % warp == 0)
                yield from ({name: n} for n in counts if 1 <= n // warp <= _MOST_WARPS)

    def unnamed(self, has_loop: bool) -> list[str]:
        """What a TileLang kernel keeps in its source, where no caller can change it."""
        kinds = {"num_stages": _STAGES} if has_loop else {}
        kinds["threads"] = _THREADS
        lacking = [
            name for name, like in kinds.items() if not any(map(like.fullmatch, self.values))
        ]
        return [] if self.is_triton else lacking

    def _triton_configurations(self) -> Iterator[Arguments]:
        for tuner in _layers(self.kernel):
            configs = getattr(tuner, "configs", [])
            # What only some configurations set, such as maxnreg, is unset by the others.
            unset = {n: self.defaults.get(n) for c in configs for n in c.all_kwargs()}
            # The kernel's own pruning may ask more of a tensor than a stand-in has.
            with contextlib.suppress(Exception):
                inputs = {name: value for name, value in self.given.items() if name not in unset}
                configs = tuner.early_config_prune(list(configs), inputs, **inputs)
            yield from (unset | config.all_kwargs() for config in configs)

    def _tilelang_configurations(self) -> Sequence[Arguments]:
        configs = getattr(self.kernel, "configs", None) or []
        configs = getattr(configs, "candidates", configs)  # all that tilelang_configs ranks
        return list(configs(*self._args, **self._named) if callable(configs) else configs)

    def configurations(self) -> list[Arguments]:
        """What each changes, with the nearest first."""
        whole = self._triton_configurations() if self.is_triton else self._tilelang_configurations()
        now = {"num_ctas": 1, **self._call.keywords, **self.values}
        changes = ({n: v for n, v in config.items() if v != now.get(n)} for config in whole)
        return sorted(filter(None, changes), key=len)
