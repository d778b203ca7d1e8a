"""Lowers a TileLang function for a GPU that is not there, and reads its kernels."""

import copy
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import tilelang
import torch
from tilelang import tvm
from tilelang.carver.arch import driver
from tilelang.cuda.backend import tilelang_callback_cuda_compile

from ..._errors import CompileError, InputError
from ..._tensors import Tensor, describe
from ..cubin import thread_registers
from ..program import Hints, Node, Program, walk
from ..symbols import cdiv
from .arguments import Given, by_name, declare, declare_tensor, workspaces_of
from .flow import Flow
from .grid import enter_grid, launch_of, without_bound_loops
from .groups import find_groups
from .loops import drop_unused_state
from .pointers import with_plain_pointers
from .scope import Lowering, Scope
from .settings import is_fast_math, pass_configs_of, warn_of_target
from .sources import Sources
from .statements import run
from .threads import WARP, WARP_GROUP, Roles
from .tir import is_real, kind_of, statements_in

_MOST_LAUNCHES = 64
_SM_REGISTERS = 1 << 16


@dataclass(frozen=True)
class Target:
    capability: int
    sms: int
    pass_configs: Mapping[str, Any]
    thread_registers: int | None
    part: int | None


def _without_data(value: Any) -> Any:
    tensor = describe(value)
    if not isinstance(tensor, Tensor):
        return tensor
    shape, strides = list(tensor.shape), list(tensor.strides)
    if isinstance(value, torch.Tensor):
        dtype = value.dtype  # which says more than a Tensor's, for packed elements and scales
    elif tensor.dtype == "float4_e2m1fn":  # torch has these only in pairs
        dtype, shape[-1] = torch.float4_e2m1fn_x2, shape[-1] // 2
        strides[:-1] = [stride // 2 for stride in strides[:-1]]
    else:
        dtype = getattr(torch, tensor.dtype)
    return torch.empty_strided(shape, strides, dtype=dtype, device="meta")


@contextmanager
def _as_if_present(gpu: Target) -> Iterator[None]:
    """Functions choose their tiles and grids by asking the driver, or torch, what GPU there is."""
    major, minor = divmod(gpu.capability, 10)
    with (
        patch.object(driver, "get_num_sms", lambda device_id=0: gpu.sms),
        patch.object(torch.cuda, "get_device_capability", lambda device=None: (major, minor)),
    ):
        yield


def _elaborate(
    kernel: Any, args: Sequence[Any], keywords: Given, target: Any, gpu: Target
) -> tuple[Any, Given]:
    """Takes a prim_func, a compiled kernel, or a function that makes one, decorated or not.

    Returns the prim_func and its arguments. A factory's own are none of those.
    """
    function = getattr(kernel, "prim_func", kernel)
    if isinstance(function, tvm.tirx.PrimFunc):
        outputs = getattr(kernel, "out_idx", None) or function.attrs.get("tilelang_out_idx")
        return function, by_name(function, outputs, args, keywords)
    if not callable(kernel):
        raise InputError(f"{kernel!r} is no TileLang kernel; give a prim_func or a jit function")
    named = {name: _without_data(value) for name, value in keywords.items()}
    with ExitStack() as stack:
        stack.enter_context(target)
        stack.enter_context(_as_if_present(gpu))
        if hasattr(getattr(kernel, "func", None), "p1_cache"):  # it may be of another GPU
            stack.enter_context(patch.object(kernel.func, "p1_cache", {}))
        try:
            function = getattr(kernel, "get_tir", kernel)(*map(_without_data, args), **named)
        except TypeError as fault:
            raise InputError(f"{fault}; give the function its own arguments") from fault
        except Exception as fault:
            raise CompileError(f"TileLang cannot build the kernel: {fault}") from fault
    if not isinstance(function, tvm.tirx.PrimFunc):
        raise InputError(f"the function gave {function!r}; it must return a prim_func")
    if getattr(kernel, "mode", "") != "eager":
        return function, {}
    return function, {**dict(zip(kernel.func.signature.parameters, args, strict=False)), **keywords}


def _lower(function: Any, target: Any, configs: dict[str, Any]) -> tuple[Any, Any]:
    """The function once its schedule and layouts are explicit, and the finished artifact."""
    kept = []

    class Keep:
        def run_after_pass(self, module: Any, info: Any) -> None:
            if info.name == "tl.LayoutInference":
                kept.extend(module.functions.values())

    keep = tvm.instrument.pass_instrument(Keep)()
    try:
        with target, tvm.transform.PassContext(opt_level=3, config=configs, instruments=[keep]):
            artifact = tilelang.lower(function, target=target)
    except Exception as fault:
        raise CompileError(f"TileLang cannot lower the kernel: {fault}") from fault
    return with_plain_pointers(kept[-1]), artifact


def _registers(cuda: str, target: Any, configs: dict[str, Any]) -> int | None:
    try:
        return thread_registers(bytes(tilelang_callback_cuda_compile(cuda, target, configs)))
    except Exception as fault:
        cause = str(fault).strip().splitlines()[-1:] or [type(fault).__name__]
        warnings.warn(f"registers are estimated, as nvcc did not run: {cause[0]}", stacklevel=4)
        return None


def _pooled_registers(cuda: str, threads: int) -> int | None:
    """Three or more warp groups that trade registers, by setmaxnreg, start with all of an SM's."""
    if "warpgroup_reg_alloc" not in cuda or threads <= 2 * WARP_GROUP:
        return None
    return _SM_REGISTERS // threads // 8 * 8


def _is_kernel(statement: Any) -> bool:
    return getattr(statement, "attr_key", "") == "thread_extent"


def _kernels_in(statement: Any) -> list[Any]:
    if _is_kernel(statement):
        return [statement]
    return [kernel for inner in statements_in(statement) for kernel in _kernels_in(inner)]


def _launches(host: Scope, statement: Any) -> Iterator[Any]:
    """Runs the code around the kernels. As each is yielded, `host` has the values it sees."""
    kind, inner = kind_of(statement), statements_in(statement)
    if _is_kernel(statement):
        yield statement
        return
    for workspace in workspaces_of(statement):
        declare_tensor(host, workspace)
    if kind == "Bind" and not is_real(statement.var):
        host.bind(statement.var, statement.value)
    elif kind == "IfThenElse" and _kernels_in(statement):
        inner = inner[:1] if host.size(statement.condition) else inner[1:]
    elif kind in ("For", "While") and _kernels_in(statement):
        step = host.size(statement.step or 1) if kind == "For" else 0
        trips = host.size(cdiv(host.number(statement.extent), step)) if step else None
        if trips is None or trips > _MOST_LAUNCHES:
            raise host.sources.of(statement).unsupported(
                f"this loop may launch over {_MOST_LAUNCHES} kernels", "import its body alone"
            )
        for trip in range(trips):
            host.values[statement.loop_var] = host.number(statement.min) + trip * step
            yield from _launches(host, statement.body)
        return
    for part in inner:
        yield from _launches(host, part)


def _read_kernel(host: Scope, body: Any, lowering: Lowering) -> Program:
    program = Program(host.program.name, host.program.hints)
    program.tensors, program.scalars = dict(host.program.tensors), set(host.program.scalars)
    launch = launch_of(body)
    threads = [launch[tag] for tag in sorted(launch) if tag.startswith("threadIdx")]
    roles = Roles(program, [host.size(each.value) for each in threads])
    scope = Scope(program, host.sources, host.flow, roles, roles.everyone, program.body, lowering)
    scope.source, scope.tensors = host.sources.first_in(body), dict(host.tensors)
    indices = {each.node.var: roles.index(i, roles.everyone) for i, each in enumerate(threads)}
    scope.values = {**host.values, **indices}
    body = without_bound_loops(scope, body)
    enter_grid(scope, body)
    find_groups(scope, body)
    run(scope, body)
    drop_unused_state(program)
    return program


def _forget_values(host: Scope, body: Any, program: Program) -> None:
    """What a kernel writes no longer has the values that it was given with."""
    stores = (s for s, _ in walk(program.body) if isinstance(s, Node) and s.op == "store")
    steering = {host.tensors.get(data) for data in host.flow.tables_read(body)}
    written = {store.access.tensor: store for store in stores if store.access}
    for name in written.keys() & host.program.tensors.keys():
        if name in steering:
            written[name].source.warn(
                f"the kernel steers by '{name}' and writes it; it is taken to read what '{name}' "
                "holds at the launch, or its hint"
            )
        host.program.tensors[name] = copy.copy(host.program.tensors[name])
        host.program.tensors[name].values = None


def read_all(
    kernel: Any, args: Sequence[Any], keywords: Mapping[str, Any], gpu: Target, hints: Hints | None
) -> list[Program]:
    """Each launch that the function makes, in order; or the first of the T.Kernel `gpu.part`."""
    if (gpu.thread_registers or 0) < 0:
        raise InputError(f"thread_registers is {gpu.thread_registers}; give 0 or more")
    kernel = getattr(kernel, "jit_impl", kernel)
    name = f"sm_{gpu.capability}{'a' if gpu.capability >= 90 else ''}"
    target = tvm.target.Target({"kind": "cuda", "arch": name})
    written, given = _elaborate(kernel, args, keywords, target, gpu)
    configs = pass_configs_of(kernel, written, gpu.pass_configs)
    function, artifact = _lower(written, target, configs)
    compiled = [each.attrs for each in artifact.device_mod.functions.values()]
    compiled.sort(key=lambda attrs: (len(attrs["global_symbol"]), attrs["global_symbol"]))
    bodies, sources = _kernels_in(function.body), Sources(written)
    if gpu.part is not None and gpu.part not in range(len(bodies)):
        raise InputError(f"the function has {len(bodies)} kernels; choose one from part=0 up")
    outside = Program(str(written.attrs["global_symbol"]), hints)
    roles = Roles(outside, [])
    host = Scope(outside, sources, Flow(function.body), roles, roles.everyone, [])
    host.source = sources.latest
    warn_of_target(kernel, gpu.capability, host.source)
    declare(host, function, given)
    programs, texts = list[Program](), artifact.kernel_source.split("__global__")
    for body in _launches(host, function.body):
        part = next(i for i, each in enumerate(bodies) if each.same_as(body))
        if gpu.part is not None and (part != gpu.part or programs):
            continue
        attrs = compiled[part]
        cuda = "".join(text for text in texts if f" {attrs['global_symbol']}(" in text)
        program = _read_kernel(host, body, Lowering(cuda, is_fast_math(configs)))
        program.doc = f"lowered by TileLang {tilelang.__version__} for {name}"
        if "dyn_shared_memory_buf" in attrs:
            program.shared_bytes = host.size(attrs["dyn_shared_memory_buf"])
        program.thread_registers = gpu.thread_registers
        if gpu.thread_registers is None and len(bodies) == 1:
            program.thread_registers = _registers(artifact.kernel_source, target, configs)
        sides = (n.value for tag, n in launch_of(body).items() if tag.startswith("threadIdx"))
        threads = math.prod(map(host.size, sides))
        program.thread_registers = program.thread_registers or _pooled_registers(cuda, threads)
        program.add_idle_warps(-(-threads // WARP))
        _forget_values(host, body, program)
        programs.append(program)
    if not programs:
        raise InputError("with these arguments the function launches no kernel; give others")
    return programs
