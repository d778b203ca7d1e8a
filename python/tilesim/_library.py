"""libtilesim through ctypes, which releases the GIL for the length of each call."""

import ctypes
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_char_p, c_double, c_int, c_void_p
from pathlib import Path
from typing import Any, TypeVar

from ._errors import DoesNotFit, Error, InputError

Setting = str | int | float | bool | os.PathLike[str] | Sequence[str | int | float]
Settings = Mapping[str, Setting]
T = TypeVar("T")

try:
    c = ctypes.CDLL(str(Path(__file__).with_name("libtilesim.so")))
except OSError as missing:
    raise ImportError(
        f"{missing}; install igraph, libyaml, hwloc, Jansson and libcsv (`make deps` does), "
        "then install tilesim with pip"
    ) from None

for _name in "version arch_name error_message error_file result_bottleneck".split():
    getattr(c, f"tilesim_{_name}").restype = c_char_p
for _name in (
    "time_us cycles active_cycles clock_mhz energy_j flops dram_read_bytes dram_write_bytes"
).split():
    getattr(c, f"tilesim_result_{_name}").restype = c_double

LineCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p)
_EXCEPTIONS = {1: InputError, 2: DoesNotFit}
_NO_MEMORY = 3


def encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InputError("the text has a NUL character; remove it")
    return encoded


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def spell(value: Setting, brackets: bool = True) -> str:
    """A value as the command line takes it. Only a parameter's list has brackets."""
    value = value.tolist() if hasattr(value, "tolist") else value  # numpy's
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str) or not isinstance(value, Sequence):
        return str(value)
    items = ",".join(map(spell, value))
    return f"[{items}]" if brackets else items


def call(function: str, *arguments: object) -> None:
    """Calls a function that takes `error` last, and raises its failure."""
    error = c_void_p()
    status = getattr(c, f"tilesim_{function}")(*arguments, byref(error))
    if not status:
        return
    message, file = decode(c.tilesim_error_message(error)), decode(c.tilesim_error_file(error))
    line = c.tilesim_error_line(error)
    c.tilesim_error_destroy(error)
    if status == _NO_MEMORY:
        raise MemoryError(message)
    raise _EXCEPTIONS.get(status, Error)(message, file, line)


def text_of(function: str, *arguments: object) -> str:
    text = c_char_p()
    call(function, *arguments, byref(text))
    copied = decode(text.value or b"")
    c.tilesim_text_destroy(text)
    return copied


class Handle:
    """Owns what `function` makes. ctypes passes it as its pointer."""

    def __init__(self, kind: str, function: str, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        self._destroy = getattr(c, f"tilesim_{kind}_destroy")
        call(function, *arguments, byref(self._as_parameter_))

    def __del__(self) -> None:
        self._destroy(self._as_parameter_)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("tilesim's objects cannot be copied or pickled; pass their files instead")


class Options(Handle):
    def __init__(
        self,
        params: Settings | None,
        overrides: Settings | None,
        options: Settings,
        sweeps: bool = False,
    ) -> None:
        super().__init__("options", "options_create")
        flags = {name.replace("_", "-"): value for name, value in options.items()}
        for setter, values in ("define", params), ("override", overrides), ("set", flags):
            for name, value in (values or {}).items():
                if setter == "set" and not name.islower():
                    raise InputError(f"'{name}' is no option; give params={{'{name}': ...}}")
                text = spell(value, setter == "define" and not sweeps)
                call(f"options_{setter}", self, encode(name), encode(text))
        # strlen serves as the callback, so that the library's workers poll without the GIL.
        self._cancelled = ctypes.create_string_buffer(2)
        c.tilesim_options_on_cancel(self, ctypes.CDLL(None).strlen, self._cancelled)

    def run(self, work: Callable[[], T]) -> T:
        """Runs `work` so that Ctrl-C stops it. Only the main thread sees signals."""
        if threading.current_thread() is not threading.main_thread():
            return work()
        results: list[T] = []
        failures: list[Exception] = []
        finished = threading.Event()

        def attempt() -> None:
            try:
                results.append(work())
            except Exception as failure:
                failures.append(failure)
            finished.set()

        try:
            threading.Thread(target=attempt).start()
            finished.wait()
        except BaseException:
            self._cancelled.value = b"1"
            raise
        if failures:
            raise failures.pop()
        return results.pop()


def write_file(path: str | os.PathLike[str], text: str) -> None:
    call("output_commit", Handle("output", "output_create", encode(path)), encode(text))
