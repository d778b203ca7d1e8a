"""Print the speed of `tilesim cuda`: host instructions by callgrind, and rates."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

CUDA = [str(Path(sys.argv[1], "tilesim")), "cuda", "--arch", "h100", "--json"]
EXAMPLES = Path(__file__).parent.parent / "examples" / "cuda"
# Its CTAs do the same work whatever their number, which is its argument.
STREAM = """
#include <cstdlib>
__global__ void stream(float *values) {
    float *own = values + (size_t)blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    for (int i = 0; i < 1000; i++)
        sum = sum * *own + 1;
    *own = sum;
}
int main(int, char **arguments) {
    size_t ctas = atoi(arguments[1]);
    float *values;
    cudaMalloc(&values, ctas * 128 * sizeof *values);
    stream<<<ctas, 128>>>(values);
}
"""


def build(source: Path, folder: Path) -> str:
    program = str(folder / source.stem)
    nvcc = ["nvcc", "-O3", "-lineinfo", "-arch=sm_90", "-cudart", "shared"]
    subprocess.run([*nvcc, str(source), "-o", program], check=True)
    return program


def launches(options: list[str], command: list[str]) -> list[dict[str, Any]]:
    run = subprocess.run([*CUDA, *options, "--", *command], capture_output=True, check=True)
    return list(json.loads(run.stdout)["launches"])


def counted(options: list[str], command: list[str]) -> list[tuple[dict[str, Any], int, int]]:
    """Each launch, with the host instructions of all of it, and of the interpreter alone."""
    with tempfile.TemporaryDirectory() as folder:
        valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={folder}/out"]
        valgrind += ["--compress-strings=no", "--zero-before=ts_gpu_run", "--dump-after=ts_gpu_run"]
        found = launches([*options, "-j1"], valgrind + command)
        dumps = [Path(folder, f"out.{i + 1}").read_text() for i in range(len(found))]

    def total(pattern: str, dump: str) -> int:
        return sum(map(int, re.findall(pattern, dump, re.MULTILINE)))

    def within(function: str, dump: str) -> int:
        return total(rf"^cfn={function}\ncalls=.*\n\S+ (\d+)", dump)

    return [
        (
            each,
            total(r"^totals: (\d+)", dump),
            within("ts_cta_run", dump) - within("on_access", dump),
        )
        for each, dump in zip(found, dumps, strict=True)
    ]


def show(name: str, value: float, target: str = "") -> None:
    print(f"{name:66} {value:10.5g}  {target}", flush=True)


def interpreter(gemm: str) -> None:
    for launch, whole, alone in counted(["--exact"], [gemm, "512"]):
        name, count = launch["kernel"], launch["warp_instructions"]
        show(f"host instructions per warp instruction, {name}", whole / count, "at most 200")
        show("  of which in the interpreter", alone / count)
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        start = time.perf_counter()
        found = launches(["--exact", f"-j{threads}"], [gemm, "768"])
        rate = sum(each["warp_instructions"] for each in found) / (time.perf_counter() - start)
        show(f"million warp instructions a second, whole command, -j{threads}", rate / 1e6)


def sampled(stream: str) -> None:
    counts = []
    for ctas in (1 << 15, 1 << 21):
        launch, whole, _ = counted([], [stream, str(ctas)])[0]
        if launch["fidelity"] != "sampled":
            sys.exit(f"the launch of {ctas} CTAs was not sampled; use a larger one")
        show(f"million host instructions, a sampled launch of {ctas} CTAs", whole / 1e6)
        counts.append(whole)
    show("the larger over the smaller", counts[1] / counts[0], "about 1")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "stream.cu").write_text(STREAM)
        interpreter(build(EXAMPLES / "gemm.cu", scratch))
        sampled(build(scratch / "stream.cu", scratch))
