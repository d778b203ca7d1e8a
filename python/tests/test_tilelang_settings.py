"""An import lowers the kernel that TileLang would: with its flags, its dtypes and this GPU."""

import pytest
import tilelang
import tilelang.language as T
import tilesim
import torch
from checks import half, nodes
from tilelang.carver.arch import driver
from tilesim import Tensor, from_tilelang

SIZE = 1 << 16
FLAG = "--use_fast_math"


def sines(annotates=False):
    @T.prim_func
    def kernel(X: T.Tensor((SIZE,), "float32"), Y: T.Tensor((SIZE,), "float32")):
        if annotates:
            T.annotate_compile_flags([FLAG])
        with T.Kernel(SIZE // 1024, threads=256) as block:
            for i in T.Parallel(1024):
                Y[block * 1024 + i] = T.sin(X[block * 1024 + i])

    return kernel


def launch(kernel):
    kernel(torch.empty(SIZE, device="cuda"), torch.empty(SIZE, device="cuda"))


def work(graph):
    return [node["ops"] for node in nodes(graph, "vector")]


def imported(annotates=False, **settings):
    return from_tilelang(tilelang.jit(**settings)(sines), (annotates,), arch="h100")


@pytest.fixture(scope="module")
def fast_work():
    fast = work(imported(pass_configs={"tl.enable_fast_math": True}))
    assert fast != work(imported())
    return fast


@pytest.mark.parametrize(
    "annotates, settings",
    [
        (False, {"compile_flags": ["-O3", FLAG]}),
        (False, {"pass_configs": {"tl.device_compile_flags": [FLAG]}}),
        (True, {}),
    ],
)
def test_fast_math_may_be_a_flag_of_nvcc(fast_work, annotates, settings):
    assert work(imported(annotates, **settings)) == fast_work
    with tilesim.capture("h100") as run:
        launch(tilelang.jit(**settings)(sines)(annotates))
    assert work(run.launches[0].graph) == fast_work


def test_the_target_of_another_gpu_is_warned_of():
    target = {"kind": "cuda", "arch": "sm_80"}
    with pytest.warns(UserWarning, match="names the target sm_80, but is lowered for .* sm_90"):
        imported(target=target)
    with tilesim.capture("h100") as run:
        launch(tilelang.compile(sines(), target=target))
    assert any("names the target sm_80" in text for text in run.to_dict()["warnings"])


def test_each_capture_builds_a_function_for_its_own_gpu():
    @tilelang.jit
    def one_cta_an_sm():
        sms = driver.get_num_sms()

        @T.prim_func
        def kernel(X: T.Tensor((SIZE,), "float32"), Y: T.Tensor((SIZE,), "float32")):
            with T.Kernel(sms, threads=128) as block:
                for i in T.Parallel(128):
                    Y[block * 128 + i] = X[block * 128 + i]

        return kernel

    for gpu, sms, target in ("a100", 108, "sm_80"), ("b200", 148, "sm_100a"):
        with tilesim.capture(gpu) as run:
            launch(kernel := one_cta_an_sm())
        assert run.launches[0].graph.simulate(gpu).to_dict()["ctas"] == sms
        assert kernel.target.attrs["arch"] == target


def test_a_factory_sees_the_dtype_of_torchs_tensor():
    seen = []
    scales = torch.empty(8, dtype=torch.float8_e8m0fnu, device="meta")
    from_tilelang(lambda x: seen.append(x.dtype) or sines(), (scales,), arch="b200")
    assert seen == [torch.float8_e8m0fnu]


def test_an_eager_function_takes_fp4_by_the_element():
    @tilelang.jit
    def widen(X, Y):
        M, N = T.const("M, N")
        X: T.Tensor[[M, N], T.float4_e2m1fn]
        Y: T.Tensor[[M, N], T.float16]
        with T.Kernel(M // 4, threads=128) as m:
            for i, j in T.Parallel(4, N):
                Y[m * 4 + i, j] = T.cast(X[m * 4 + i, j], "float32")

    args = Tensor((64, 1024), "fp4"), half(64, 1024)
    graph = from_tilelang(widen, args, arch="b200", thread_registers=0)
    assert tilesim.count(graph, "b200")["compulsory_read_bytes"] == 64 * 512
