"""Puts all the parts of a capture in place."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch

from ..._errors import Unsupported
from . import attention, backend, composites, device, files, host, modules, native, streams
from .patches import Patches
from .recorder import Recorder

# A compiler takes seconds to load, so its part waits until the program imports it.
_COMPILERS = {
    "triton": "triton_launches",
    "tilelang": "tilelang_launches",
    "torch._inductor.runtime.triton_heuristics": "inductor_launches",
}


@contextmanager
def install(recorder: Recorder) -> Iterator[None]:
    with Patches() as patches:
        patches.callback(setattr, recorder, "has_ended", True)
        native.install(patches)
        for part in device, streams, backend, composites, attention, host, files:
            part.install(patches, recorder)
        modules.install(patches)
        # Backward then runs on the program's own thread, where its stack can be read.
        patches.enter_context(torch.autograd.set_multithreading_enabled(False))
        for compiler, name in _COMPILERS.items():

            def install_part(_: Any, name: str = name) -> None:
                import_module(f"{__package__}.{name}").install(patches, recorder)

            patches.on_import(compiler, install_part)
        try:
            yield
        except torch.AcceleratorError as fault:
            frames = traceback.extract_tb(fault.__traceback__)
            file, line = frames[-1].filename, frames[-1].lineno or 0
            raise Unsupported(
                f"{file}:{line}: this goes to the CUDA driver by a way that a capture cannot "
                "follow; leave it out of the capture",
                file,
                line,
            ) from fault
        for name in recorder.hints.keys() - recorder.launched:
            recorder.note(f"there are hints for {name}, and no kernel of that name was launched")
