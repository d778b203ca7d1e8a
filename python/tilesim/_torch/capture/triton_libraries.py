"""What Triton ships beside its compiler and that would go straight to the driver: cuBLAS, Proton.

Triton's tutorials and benchmarks compare their kernels with its binding of cuBLASLt, which would
follow a capture's addresses and crash. Its products are recorded as PyTorch's own are.
"""

from dataclasses import replace
from typing import Any

import torch
from triton._C.libtriton import nvidia

from ..calls import Call, Operand
from ..operators import step_of
from .backend import software
from .memory import Values, mark_written, operand_of, unobserved
from .patches import Patches
from .recorder import Recorder, unsupported


def _factors(a: Any, b: Any, result: Any, dtype: Any = None) -> tuple[Operand, Operand]:
    """Of a @ b.T, which is the only product that the binding has."""
    shapes, dtype = [list(each.shape) for each in (a, b, result)], dtype or a.dtype
    if a.dim() != 2 or b.dim() != 2 or [shapes[1][1], *shapes[2]] != [a.shape[1], len(a), len(b)]:
        raise RuntimeError(f"cuBLAS is given shapes {shapes}; give [M, K], [N, K] and [M, N]")
    if {a.dtype, b.dtype} != {dtype}:
        raise RuntimeError(f"cuBLAS is given {a.dtype} and {b.dtype}; give two of {dtype}")
    if not all(each.is_cuda for each in (a, b, result)):
        raise RuntimeError("cuBLAS is given a tensor on the host; move it to cuda")
    return operand_of(a), operand_of(b.t())


class _CublasLt:
    """Programs keep one for good, so it serves whichever capture is under way."""

    recorder: Recorder | None = None

    def __init__(self, workspace: Any) -> None:
        pass

    def _record(self, name: str, operator: str, args: list[Any], result: Any) -> None:
        if self.recorder is None:
            raise unsupported("this CublasLt was made in a capture; use it only inside one")
        libraries = replace(software(), matmul_tf32=True)  # the binding always asks for it
        with unobserved():
            call = Call(operator, args, self.recorder.gpu, libraries, {0: operand_of(result)})
            mark_written(result, Values.ABSENT)
        self.recorder.add(replace(step_of(call), operator=f"cublasLt::{name}"))

    def matmul(self, a: Any, b: Any, c: Any) -> None:
        self._record("matmul", "mm", [*_factors(a, b, c)], c)

    def gemm(self, a: Any, b: Any, c: Any, d: Any, alpha: float, beta: float) -> None:
        """One kernel adds `c` and writes `d`, so it is timed as the addition in place."""
        self._record("gemm", "addmm_", [operand_of(d), *_factors(a, b, d), beta], d)

    def block_scaled_matmul_mxfp8(self, a: Any, b: Any, c: Any, a_scales: Any, _: Any) -> None:
        scales = replace(operand_of(a_scales), dtype="float8_e8m0fnu")
        args = [*_factors(a, b, c, torch.float8_e4m3fn), scales]
        self._record("block_scaled_matmul_mxfp8", "_scaled_mm", args, c)

    def block_scaled_matmul_nvfp4(self, a: Any, b: Any, c: Any, a_scales: Any, _: Any) -> None:
        pairs = (replace(each, dtype="float4_e2m1fn_x2") for each in _factors(a, b, c, torch.uint8))
        args = [*pairs, replace(operand_of(a_scales), dtype="float8_e4m3fn")]
        self._record("block_scaled_matmul_nvfp4", "_scaled_mm", args, c)


class _Proton:
    """Stands for Proton's compiled part, under all the ways to start it."""

    def __init__(self, recorder: Recorder, flags: Any) -> None:
        self._recorder, self._flags = recorder, flags
        self.has_started = False

    def start(self, *_: Any) -> int:
        self.has_started = True
        self._flags.profiling_on = False  # or its scopes would load kernels of their own
        self._recorder.warn(
            "Proton measures a real GPU, so it is turned off and writes no profile; the "
            "capture's report has each kernel's time"
        )
        return 0

    def __getattr__(self, name: str) -> Any:
        return lambda *args: None


def install(patches: Patches, recorder: Recorder) -> None:
    def turn_off(sessions: Any) -> None:
        proton = _Proton(recorder, sessions.flags)
        patches.set(sessions, "libproton", proton)
        patches.callback(lambda: proton.has_started and sessions.finalize())  # removes its hooks

    patches.set(nvidia.cublas, "CublasLt", _CublasLt)
    patches.set(_CublasLt, "recorder", recorder)
    patches.on_import("triton.profiler.profile", turn_off)
