"""What the tests of both frontends ask of a graph."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import tilesim

HERE = Path(__file__).parent
PROGRAM = os.environ.get("TILESIM", HERE.parent.parent / "build/tilesim")
# No size is a multiple of its tile.
M, N, K = 1000, 1136, 528


def half(*shape):
    return tilesim.Tensor(shape, "float16")


def assert_counts(graph, flops, read_bytes, write_bytes, atomic_bytes=0):
    counts = tilesim.count(graph)
    found = [counts[key] for key in ("flops", "compulsory_read_bytes", "compulsory_write_bytes")]
    assert found == [flops, read_bytes, write_bytes]
    # All of it fits L2, so wrong coordinates would show as more or less traffic from DRAM.
    result, fetched = graph.simulate(exact=True), read_bytes + atomic_bytes
    assert (result.flops, result.dram_read_bytes) == (flops, pytest.approx(fetched, rel=0.01))


def assert_is_gemm(graph, extra_read_bytes=0):
    assert_counts(graph, 2 * M * N * K, 2 * (M + N) * K + extra_read_bytes, 2 * M * N)


def assert_is_causal_attention(graph, heads, length, block=128, head_size=128):
    """Whole blocks are multiplied up to the diagonal."""
    blocks, tensor_bytes = length // block, 2 * heads * length * head_size
    flops = 4 * heads * blocks * (blocks + 1) // 2 * block * block * head_size
    assert_counts(graph, flops, 3 * tensor_bytes, tensor_bytes)


def nodes(graph, op):
    """The attributes of each node that does `op`."""
    lines = [line for line in graph.to_dot().splitlines() if f"[op={op}," in line]
    pairs = [re.findall(r'(\w+)=("[^"]*"|\w+)', line) for line in lines]
    return [{key: value.strip('"') for key, value in each} for each in pairs]


def setting(graph, key):
    return re.search(rf"^ *{key} = (.*)$", graph.to_dot(), re.MULTILINE)[1].strip('"')


def line_of(file, text):
    lines = (HERE / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def program_report(*arguments):
    return json.loads(subprocess.check_output([PROGRAM, *arguments, "--json"]))


def program_time_us(path, arch):
    return program_report("--arch", arch, path)["time_us"]
