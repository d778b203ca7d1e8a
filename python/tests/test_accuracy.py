"""bench/accuracy.py, on a small project whose tables have known errors."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tables

PROGRAM = os.environ.get("TILESIM", "build/tilesim")
GATES = """table,roofline,max_mape,min_tau,max_regret
kernels/known,,38,,
kernels/ranked,,99,0.9,1
units/wait,,21,,
mean of units,,20.5,,
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def cycles(*arguments):
    return tables.report(PROGRAM, "--arch=h100", *arguments)["cycles"]


def accuracy(root, *flags):
    script = Path(tables.__file__).with_name("accuracy.py")
    command = [sys.executable, script, PROGRAM, root / "measured", "--root", root, *flags]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def root(tmp_path):
    """Errors of -50% and +25% in `known`, and of -20% in `wait`."""
    small, large = (cycles("gemm_two_stage", f"-DK={k}", "--clock=1000") for k in (64, 128))
    write(
        tmp_path / "measured/kernels/known.csv",
        "arch,workload,K,clock_mhz,cycles\n"
        f"h100,gemm_two_stage,64,1000,{2 * small}\nh100,gemm_two_stage,128,1000,{large / 1.25}\n",
    )
    graph = tmp_path / "measured/wait.dot"
    write(graph, 'digraph { params="N = 1000 of 1000|2000"; a [op=delay, cycles=N] }')
    head, first = "arch,workload,N,cycles\n", f"h100,../wait.dot,1000,{cycles(graph) / 0.8}\n"
    write(tmp_path / "measured/units/wait.csv", head + first)
    write(tmp_path / "measured/kernels/ranked.csv", f"{head}{first}h100,../wait.dot,2000,50000\n")
    write(tmp_path / "bench/gates.csv", GATES)
    write(tmp_path / "configs/scores.json", "[]\n")
    blocks = (
        f"<!-- generated: {name} -->\n<!-- end -->\n" for name in "kernels units ranges".split()
    )
    write(tmp_path / "docs/accuracy.md", "Prose.\n".join(blocks))
    assert accuracy(tmp_path, "--write").returncode == 0
    return tmp_path


def test_only_ranges_and_scores_of_what_is_shipped_are_written(root):
    assert json.loads((root / "configs/scores.json").read_text()) == [
        {
            "table": "known",
            "workload": "gemm_two_stage",
            "arch": "h100",
            "gpu": tables.report(PROGRAM, "--arch=h100", "one_tile")["arch"],
            "mape_percent": 37.5,
            "p95_percent": 48.75,
            "clock_mhz": {"min": 1000, "max": 1000},
            "ranges": {"K": {"min": 64, "max": 128}},
        }
    ]
    page = (root / "docs/accuracy.md").read_text()
    assert "| `known` | 2 | 37.50 | -12.5 |" in page and page.count("Prose.") == 2
    assert "| K 64 to 128; clock_mhz 1000 |" in page
    assert accuracy(root).returncode == 0


@pytest.mark.parametrize(
    "file, old, new, fault",
    [
        ("configs/scores.json", "37.5", "7.5", "configs/scores.json is stale"),
        ("docs/accuracy.md", "37.50", "7.50", "docs/accuracy.md is stale"),
        ("bench/gates.csv", ",38,", ",37,", "MAPE 37.50% is over 37%"),
        ("bench/gates.csv", "20.5", "19.5", "mean of units: 20.00% is over"),
        ("bench/gates.csv", "0.9,1", ",", "gates on tau and regret"),
        ("bench/gates.csv", "units/wait,,21,,\n", "", "units/wait: it has no line"),
        ("measured/kernels/ranked.csv", "50000", "1000", "tau -1.000 is under 0.9"),
        ("measured/kernels/ranked.csv", "50000", "1000", "% is over 1%"),
        ("measured/kernels/ranked.csv", "50000", "n/a", "line 3 is not scored"),
    ],
)
def test_each_check_can_fail(root, file, old, new, fault):
    replace(root / file, old, new)
    run = accuracy(root)
    assert run.returncode == 1 and fault in run.stderr
    assert accuracy(root, "--no-gate").returncode == 0


def test_nothing_is_written_from_some_of_the_tables(root):
    before = (root / "configs/scores.json").read_text()
    (root / "measured/kernels/known.csv").unlink()
    assert accuracy(root, "--write").returncode == 1
    assert (root / "configs/scores.json").read_text() == before
