"""Compare fast-forward with --exact on seeded cases over the example graphs."""

import argparse
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

MEAN_TIME_PERCENT, WORST_TIME_PERCENT, WORST_DRAM_PERCENT = 1, 3, 5


def size(rng: random.Random, low: int, high: int) -> int:
    """Log-uniform; one in three has a ragged edge."""
    value = int(low * (high / low) ** rng.random())
    return value if rng.random() < 1 / 3 else max(value // 256, 1) * 256


def make_case(rng: random.Random, index: int) -> list[str]:
    kind = ["gemm_hopper", "gemm_ampere", "gemm_pingpong", "attention_causal", "two_layers"][
        index % 5
    ]
    arch = "a100" if kind == "gemm_ampere" else rng.choice(["h100", "h100", "h200"])
    while True:
        m, n, k = size(rng, 256, 32768), size(rng, 256, 32768), size(rng, 256, 32768)
        if 5e10 < m * n * k < (2e11 if kind == "two_layers" else 5e11):
            break
    params = {"M": m, "N": n, "K": k}
    if kind == "gemm_hopper":
        params |= {"BN": rng.choice([128, 256]), "STAGES": rng.choice([2, 3, 4])}
    elif kind == "attention_causal":
        length = size(rng, 1024, 20000)
        params = {"L": length, "H": max(2, int(rng.uniform(1e9, 6e9) / length**2))}
    elif kind == "two_layers":
        params = {"tokens": m, "hidden": n, "inter": k}
    if index % 50 == 49:
        kind, params = "one_tile", {}
    defines = [f"-D{name}={value}" for name, value in params.items()]
    return ["--arch", arch, kind, *defines]


def compare(program: str, case: list[str]) -> tuple[float, float, bool, float]:
    fast, exact = (
        json.loads(subprocess.check_output([program, *case, "--json", *flags]))
        for flags in ([], ["--exact"])
    )
    dram = [run["dram_read_bytes"] + run["dram_write_bytes"] for run in (fast, exact)]
    time_percent = 100 * (fast["time_us"] / exact["time_us"] - 1)
    same_flops = fast["flops"] == exact["flops"]
    return time_percent, 100 * (dram[0] / dram[1] - 1), same_flops, fast["skipped_share"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    cases = [make_case(rng, index) for index in range(arguments.cases)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda case: compare(arguments.program, case), cases))
    misses = 0
    for case, (time, dram, same_flops, skipped) in zip(cases, results, strict=True):
        if abs(time) > WORST_TIME_PERCENT or abs(dram) > WORST_DRAM_PERCENT or not same_flops:
            misses += 1
            print(f"time {time:+.1f}% dram {dram:+.1f}% skipped {skipped:.2f}:", *case)
    times, drams = ([abs(result[i]) for result in results] for i in (0, 1))
    print(
        f"{len(cases)} cases, {sum(result[3] > 0 for result in results)} of them sampled. "
        f"Time: mean {sum(times) / len(times):.2f}%, worst {max(times):.2f}%. "
        f"DRAM bytes: mean {sum(drams) / len(drams):.2f}%, worst {max(drams):.2f}%. "
        f"FLOPs equal in {sum(result[2] for result in results)}."
    )
    return 1 if misses or sum(times) / len(times) > MEAN_TIME_PERCENT else 0


if __name__ == "__main__":
    sys.exit(main())
