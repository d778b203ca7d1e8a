"""The steps of a capture, and its warnings."""

import contextlib
import math
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from ..._arch import Arch
from ..._errors import Unsupported
from ..._library import Settings
from ..calls import Step
from ..run import Run
from .modules import Paths

_LIBRARIES = (
    str(Path(__file__).parents[2]),
    str(Path(torch.__file__).parent),
    "<",
    contextlib.__file__,
    shutil.__file__,
)
_LEAST_MS = 1e-6  # programs divide by a time


def program_line() -> tuple[str, int]:
    """The innermost line outside PyTorch and this package."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def unsupported(text: str) -> Unsupported:
    file, line = program_line()
    return Unsupported(f"{file}:{line}: {text}", file, line)


class _CapturedRun(Run):
    def __init__(self, gpu: Arch, steps: list[Step], options: Settings, notes: list[str]) -> None:
        super().__init__(gpu, steps, options)
        self._notes = notes

    def to_dict(self) -> dict[str, Any]:
        report = super().to_dict()
        return {**report, "warnings": self._notes + report["warnings"]}


class Recorder:
    def __init__(
        self, gpu: Arch, options: Settings, hints: Mapping[str, Mapping[str, Any]], autotune: int
    ) -> None:
        self.gpu, self.options, self.hints, self.autotune = gpu, options, hints, autotune
        self.steps: list[Step] = []
        self.launched: set[str] = set()  # the names of imported kernels
        self._notes: list[str] = []
        self.run = _CapturedRun(gpu, self.steps, options, self._notes)
        self.generator = torch._C.Generator().manual_seed(torch.initial_seed())
        self._paths = Paths()
        self._steered_lines: set[tuple[str, int]] = set()
        self._is_diverted = False
        self.has_ended = False
        self._times_ms: dict[str, float] = {}

    def add(self, step: Step) -> None:
        if self.has_ended:
            raise unsupported(
                f"{step.operator} was compiled in a capture that has ended; compile it again in "
                "the capture that launches it"
            )
        # torch.compile tries operators out while it compiles, and they are not the program's.
        if self._is_diverted or torch._guards.CompileContext.try_get() is None:
            step.module, step.backward = self._paths.current()
            self.steps.append(step)

    @contextlib.contextmanager
    def diverted(self) -> Iterator[list[Step]]:
        """Gives the steps that are made within it, and keeps them from the report."""
        before = self.steps, self._is_diverted
        self.steps, self._is_diverted = [], True
        try:
            yield self.steps
        finally:
            self.steps, self._is_diverted = before

    def note(self, text: str) -> None:
        """For the report's warnings."""
        if text not in self._notes:
            self._notes.append(text)

    def warn(self, text: str) -> None:
        """For the report, and at once."""
        file, line = program_line()
        self.note(f"{file}:{line}: {text}")
        warnings.warn_explicit(f"tilesim: {text}", UserWarning, file, line)

    def steered(self, what: str) -> None:
        """The report lists every such line, and Python warns of the first."""
        file, line = program_line()
        text = f"{what} depends on values that were never computed, so it is a stand-in"
        if (file, line) in self._steered_lines:
            return
        self._steered_lines.add((file, line))
        self.note(f"{file}:{line}: {text}")
        if len(self._steered_lines) == 1:
            message = f"tilesim: {text}; the program may take another course on a GPU"
            warnings.warn_explicit(message, UserWarning, file, line)

    def time_ms(self, steps: list[Step]) -> float:
        """What the program's own timers read."""
        if left_out := sorted({step.operator for step in steps if step.refusal}):
            self.note(f"a time that the program measured leaves out {', '.join(left_out)}")
        key = repr([(k.workload, hash(k.dot), k.params) for step in steps for k in step.kernels])
        if key not in self._times_ms:
            self._times_ms[key] = Run(self.gpu, steps, self.options).time_us / 1000
        return max(self._times_ms[key], _LEAST_MS)

    def benchmark(self, fn: Callable[[], Any], *_: Any, **settings: Any) -> float | list[float]:
        """Stands for the compilers' do_bench. One call is enough, as all would take as long."""
        start = len(self.steps)
        fn()
        steps, quantiles = self.steps[start:], settings.get("quantiles") or ()
        # A compiler must not prefer a candidate because its time is unknown.
        is_last = self._is_diverted and any(step.refusal for step in steps)
        time_ms = math.inf if is_last else self.time_ms(steps)
        if len(quantiles) > 1 or settings.get("return_mode") == "all":
            return [time_ms] * (len(quantiles) or 1)
        return time_ms
