"""Launch options that share their name with a parameter of the kernel, as Triton treats them."""

import pytest
import tilesim
import torch
import triton
import triton.language as tl
from checks import half, setting
from tilesim import from_triton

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
