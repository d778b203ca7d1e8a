"""What Triton ships beside its compiler and that would go straight to the driver: cuBLAS, Proton.

Triton's tutorials and benchmarks compare their kernels with its binding of cuBLASLt, which would
follow a capture's addresses and crash. Its products are recorded as PyTorch's own are.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
import triton
from triton._C.libtriton import nvidia

from ..calls import Call, Operand
from ..operators import step_of
from .backend import software
from .memory import Values, mark_written, operand_of, unobserved
from .patches import Patches
from .recorder import Recorder


def _factors(a: Any, b: Any, result: Any) -> tuple[Operand, Operand]:
    """Of a @ b.T, which is the only product that the binding has."""
    shapes = [list(each.shape) for each in (a, b, result)]
    if a.dim() != 2 or b.dim() != 2 or [shapes[1][1], *shapes[2]] != [a.shape[1], len(a), len(b)]:
        raise RuntimeError(f"cuBLAS is given shapes {shapes}; give [M, K], [N, K] and [M, N]")
    return operand_of(a), operand_of(b.t())


class _CublasLt:
    def __init__(self, recorder: Recorder, workspace: Any) -> None:
        self._recorder = recorder

    def _record(self, name: str, operator: str, args: list[Any], result: Any) -> None:
        libraries = replace(software(), matmul_tf32=True)  # the binding always asks for it
        with unobserved():
            call = Call(operator, args, self._recorder.gpu, libraries, {0: operand_of(result)})
            mark_written(result, Values.ABSENT)
        self._recorder.add(replace(step_of(call), operator=f"cublasLt::{name}"))

    def matmul(self, a: Any, b: Any, c: Any) -> None:
        self._record("matmul", "mm", [*_factors(a, b, c)], c)

    def gemm(self, a: Any, b: Any, c: Any, d: Any, alpha: float, beta: float) -> None:
        """One kernel adds `c` and writes `d`, so it is timed as the addition in place."""
        self._record("gemm", "addmm_", [operand_of(d), *_factors(a, b, d), beta], d)

    def _scaled(self, name: str, dtypes: tuple[Any, str], *tensors: Any) -> None:
        a, b, result, a_scales, _ = tensors
        factors = _factors(a.view(dtypes[0]), b.view(dtypes[0]), result)
        scales = replace(operand_of(a_scales), dtype=dtypes[1])
        self._record(f"block_scaled_matmul_{name}", "_scaled_mm", [*factors, scales], result)

    def block_scaled_matmul_mxfp8(self, *tensors: Any) -> None:
        self._scaled("mxfp8", (torch.float8_e4m3fn, "float8_e8m0fnu"), *tensors)

    def block_scaled_matmul_nvfp4(self, *tensors: Any) -> None:
        self._scaled("nvfp4", (torch.float4_e2m1fn_x2, "float8_e4m3fn"), *tensors)


def install(patches: Patches, recorder: Recorder) -> None:
    def start(original: Any, *args: Any, **keywords: Any) -> Any:
        recorder.warn(
            "Proton measures a real GPU, so it is turned off and writes no profile; the "
            "capture's report has each kernel's time"
        )
        return original(*args, **keywords)

    def turn_off(proton: Any) -> None:
        patches.enter_context(triton.knobs.proton.scope())  # which puts the knob back
        triton.knobs.proton.disable = True
        patches.wrap(proton, "start", start)
        for name in "activate", "deactivate", "finalize":  # these fail on a session by number
            patches.set(proton, name, lambda *args, **keywords: None)

    patches.set(nvidia.cublas, "CublasLt", partial(_CublasLt, recorder))
    patches.on_import("triton.profiler", turn_off)
