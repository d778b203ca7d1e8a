"""What a TileLang function asks of its compiler: pass configs, nvcc's flags and a target."""

import re
from collections.abc import Mapping
from typing import Any

from ..program import Source

_FLAGS = "tl.device_compile_flags"


def _listed(flags: Any) -> list[str]:
    return [flags] if isinstance(flags, str) else [str(flag) for flag in flags or ()]


def pass_configs_of(kernel: Any, function: Any, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Of the prim_func and of the `kernel` around it, with nvcc's flags among them."""
    configs = dict(function.attrs.get("tilelang_pass_configs") or {})
    configs |= {**(getattr(kernel, "pass_configs", None) or {}), **overrides}
    configs.pop("tl.layout_visualization_enable", None)  # it prints, and draws into files
    flags = _listed(getattr(kernel, "compile_flags", None))
    annotated = _listed(function.attrs.get("tilelang_compile_flags"))
    if flags[: len(annotated)] != annotated:  # a compiled kernel has them already
        flags = annotated + flags
    return configs | ({_FLAGS: _listed(configs.get(_FLAGS)) + flags} if flags else {})


def is_fast_math(configs: Mapping[str, Any]) -> bool:
    flags = {word.lstrip("-") for flag in _listed(configs.get(_FLAGS)) for word in flag.split()}
    return bool(configs.get("tl.enable_fast_math")) or "use_fast_math" in flags


def warn_of_target(kernel: Any, capability: int, source: Source) -> None:
    own = re.search(r"sm_(\d+)", str(getattr(kernel, "target", "")))
    if own and int(own[1]) != capability:
        source.warn(
            f"the kernel names the target {own[0]}, but is lowered for this GPU's sm_{capability}, "
            "and may use other instructions; simulate a GPU of its target"
        )
