"""Compare CPU time on one thread with that of a released build."""

import argparse
import json
import math
import resource
import subprocess
import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import tables

LLM = ["llm", "--arch", "h100", "llama-3-8b", "-j1"]


class Timed(NamedTuple):
    seconds: float
    output: str


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(*command: str) -> Timed:
    """CPU time; the best of three if it is under a second."""
    runs: list[Timed] = []
    while not runs or (len(runs) < 3 and min(runs).seconds < 1):
        before = children_seconds()
        output = subprocess.check_output(command, text=True)
        runs.append(Timed(children_seconds() - before, output))
    return min(runs)


def show(name: str, over: float, under: float, target: str = "") -> None:
    print(f"{name:48} {over:9.3f} s / {under:8.3f} s = {over / under:7.1f}  {target}", flush=True)


def kendall_tau(pairs: list[tuple[float, float]]) -> float:
    """Tau-b, as validate gives it; 0 if one side ranks nothing."""
    signs = [((a > c) - (a < c), (b > d) - (b < d)) for (a, b), (c, d) in combinations(pairs, 2)]
    untied = sum(x != 0 for x, _ in signs) * sum(y != 0 for _, y in signs)
    return sum(x * y for x, y in signs) / math.sqrt(untied) if untied else 0


def taus(default: Timed, quick: Timed) -> list[float]:
    problems = defaultdict(list)
    for slow, fast in zip(
        *(json.loads(run.output)["rows"] for run in (default, quick)), strict=True
    ):
        sizes = tuple(slow["params"][name] for name in "MNK")
        problems[sizes].append((slow["predicted_us"], fast["predicted_us"]))
    return [kendall_tau(pairs) for pairs in problems.values() if len(pairs) > 1]


def validate(program: str, table: Path, *flags: str) -> Timed:
    run = timed(program, "validate", str(table), "-j1", "--json", *flags)
    # A row that fails costs no time, and would pass for a gain.
    if unscored := json.loads(run.output)["tables"][0]["unscored"]:
        sys.exit(f"{program} cannot score a row of {table}: {unscored[0]['reason']}")
    return run


def measured_tables(new: str, old: str, paths: list[Path]) -> None:
    before, after = {}, {}
    for path in paths:
        before[path], after[path] = validate(old, path), validate(new, path)
        show(f"validate {path.stem}", before[path].seconds, after[path].seconds)
    totals = [sum(run.seconds for run in runs.values()) for runs in (before, after)]
    show(f"validate, all {len(paths)} tables", totals[0], totals[1], "at least 20")
    for path in (path for path in paths if path.stem.startswith("triton_matmul")):
        quick = validate(new, path, "--quick")
        show(f"validate --quick {path.stem}", before[path].seconds, quick.seconds, "at least 100")
        found = taus(after[path], quick)
        print(
            f"  Kendall tau against the default, over {len(found)} problems: "
            f"mean {fmean(found):.3f}, least {min(found):.3f}  0.9 or more"
        )


def commands(new: str, old: str) -> None:
    serve = [*LLM, "--batch", "8", "--prompt", "2048", "--generate", "256"]
    before, after = timed(old, *serve), timed(new, *serve)
    show("llm, Llama-3-8B", before.seconds, after.seconds, "at least 20")
    for workload in ("gemm", "gemm_hopper"):
        explain = ["--arch", "h100", workload, "-DM=8192", "-DN=8192", "-DK=8192", "--explain"]
        # The release's run takes no -j.
        before, after = timed(old, *explain), timed(new, *explain, "-j1")
        show(f"{workload} --explain, 8192^3", before.seconds, after.seconds, "at least 20")
    long, short = (timed(new, *LLM, "--batch=1", f"--prompt={n}") for n in (1000000, 8192))
    show("new only: llm, a prompt of 1000000 over 8192", long.seconds, short.seconds, "at most 5")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new")
    parser.add_argument("old")
    parser.add_argument("folder", type=Path, help="where the measured tables are")
    arguments = parser.parse_args()
    print("CPU time of the release over that of this build")
    if paths := tables.find(arguments.folder):
        measured_tables(arguments.new, arguments.old, paths)
    commands(arguments.new, arguments.old)


if __name__ == "__main__":
    main()
