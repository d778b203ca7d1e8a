"""An import compiles the kernel that Triton's own launch would, with the same options."""

import numpy as np
import pytest
import tilesim
import torch
import triton
import triton.language as tl
from checks import half, nodes, setting
from tilesim import Tensor, from_triton
from triton.language import target_info

SIDE, DEPTH = 64, 1024
TENSORS = half(SIDE, DEPTH), half(DEPTH, SIDE), half(SIDE, SIDE)
STAGE_BYTES = 2 * SIDE * SIDE * 2


@triton.jit
def product(
    a, b, c, num_warps: tl.constexpr = 2, num_stages: tl.constexpr = 2, arch: tl.constexpr = 0
):
    side, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for k in range(0, 1024, 64):
        left = tl.load(a + side[:, None] * 1024 + k + side[None, :])
        total = tl.dot(left, tl.load(b + (k + side[:, None]) * 64 + side[None, :]), total)
    tl.store(c + side[:, None] * 64 + side[None, :], total.to(tl.float16))


def warps_and_stages(graph):
    """On Hopper each stage has a buffer of its own."""
    warps = {"all = 4": 4, "all[2] = 4": 8}[setting(graph, "warps")]
    return warps, int(setting(graph, "shared_bytes")) / STAGE_BYTES


def imported(kernel, *args, **keywords):
    return from_triton(kernel, (*TENSORS, *args), 1, arch="h100", **keywords)


def captured(*launches):
    with tilesim.capture("h100") as run:
        tensors = [torch.empty(each.shape, dtype=torch.float16, device="cuda") for each in TENSORS]
        for kernel, args, keywords in launches:
            kernel[(1,)](*tensors, *args, **keywords)
    return [warps_and_stages(each.graph) for each in run.launches]


OPTIONS = {"num_warps": 8, "num_stages": 5}
TUNED = triton.autotune([triton.Config({}, **OPTIONS)], key=[])(product)
RULED = triton.heuristics({"num_warps": lambda _: 8, "num_stages": lambda _: 5})(product)
LAUNCHES = {
    "by keyword": ((product, (), OPTIONS), (8, 5)),
    "by position": ((product, (8, 5), {}), (4, 3)),
    "one of each": ((product, (8,), {"num_stages": 5}), (4, 5)),
    "of other types": ((product, (), {"num_warps": np.int64(8), "num_stages": 5}), (8, 5)),
    "by default": ((product, (), {}), (4, 3)),
    "by an autotuner": ((TUNED, (), {}), (8, 5)),
    "by heuristics": ((RULED, (), {}), (8, 5)),
}


@pytest.mark.parametrize("way", LAUNCHES)
def test_only_a_keyword_sets_the_option_too(way):
    (kernel, args, keywords), expected = LAUNCHES[way]
    assert warps_and_stages(imported(kernel, *args, **keywords)) == expected


def test_a_capture_tells_the_ways_apart():
    launches, expected = zip(*LAUNCHES.values(), strict=True)
    assert captured(*launches) == list(expected)


def test_a_dictionary_is_of_keywords_but_names_no_gpu():
    arguments = dict(zip("abc", TENSORS, strict=True)) | OPTIONS | {"arch": 7}
    assert warps_and_stages(from_triton(product, arguments, 1, arch="h100")) == (8, 5)


def tuned(*settings):
    configs = [triton.Config({"arch": a}, num_warps=w, num_stages=s) for a, w, s in settings]
    return triton.autotune(configs, key=[])(product)


def with_tile(kernel, **keywords):
    arguments = dict(zip("abc", TENSORS, strict=True)) | {"arch": 2}
    return from_triton(kernel, arguments, 1, arch="h100", **keywords)


def test_a_configuration_supplies_the_options_that_are_left_out():
    kernel = tuned((1, 4, 2), (2, 8, 5))
    assert warps_and_stages(with_tile(kernel)) == (8, 5)
    assert warps_and_stages(with_tile(kernel, num_stages=4)) == (8, 4)


def test_several_configurations_that_fit_are_warned_of():
    kernel = tuned((2, 8, 5), (2, 4, 2))
    assert warps_and_stages(with_tile(kernel, num_stages=2)) == (4, 2)
    with pytest.warns(UserWarning, match="several of the autotuner's configurations"):
        assert warps_and_stages(with_tile(kernel)) == (8, 5)


@pytest.mark.parametrize("args", [(), (4, 3)])
def test_what_ifs_change_the_option_however_the_parameter_was_given(args):
    def rows(graph):
        lines = str(graph.simulate(explain=True)).splitlines()
        return {" ".join(line.split()) for line in lines if line.startswith("  num_")}

    by_keyword = rows(imported(product, num_warps=4, num_stages=3))
    assert len(by_keyword) == 4 and not any("the same graph" in row for row in by_keyword)
    assert by_keyword <= rows(imported(product, *args))


@triton.jit
def add_halves(x, y, BOTH: tl.constexpr):
    places = tl.arange(0, 1024)
    total = tl.load(x + places)
    if BOTH or target_info.cuda_capability_geq(9, 0):
        total += tl.load(x + 1024 + places)
    tl.store(y + places, total)


def halves_read(kernel, arch, dtype="float16", **keywords):
    graph = from_triton(kernel, (Tensor(2048, dtype),) * 2, 1, arch=arch, **keywords)
    return len(nodes(graph, "load"))


def test_a_kernel_that_asks_for_its_target_is_told(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    assert [halves_read(add_halves, gpu, BOTH=False) for gpu in ("a100", "h100")] == [1, 2]


def test_a_heuristic_sees_torchs_dtypes():
    kernel = triton.heuristics({"BOTH": lambda a: a["x"].dtype == torch.float16})(add_halves)
    assert [halves_read(kernel, "a100", dtype) for dtype in ("float32", "float16")] == [1, 2]


def test_a_reinterpreted_view_keeps_its_alignment():
    def dot_of(convert):
        tensors = [convert(torch.empty(4096, dtype=torch.half)[1:]) for _ in "xy"]
        return from_triton(add_halves, (*tensors, True), 1, arch="a100").to_dot()

    assert dot_of(lambda view: triton.reinterpret(view, tl.float16)) == dot_of(lambda view: view)


def test_torch_compile_keeps_a_configurations_limit_on_registers():
    kernel = triton.autotune([triton.Config({}, maxnreg=64)], key=[])(product)

    def launch(a, b, c):
        kernel[(1,)](a, b, c)

    with tilesim.capture("a100") as run:
        tensors = [torch.empty(each.shape, dtype=torch.float16, device="cuda") for each in TENSORS]
        product[(1,)](*tensors)
        torch.compile(launch)(*tensors)
    free, limited = (int(setting(each.graph, "thread_registers")) for each in run.launches)
    assert limited == 64 < free
