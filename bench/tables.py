"""The measured tables that speed and sampling are judged on, and their rows as commands."""

import csv
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

FAMILIES = ("gemm_", "prefill_", "decode_", "moe_h100", "layer_", "triton_matmul_")
NOT_PARAMETERS = ("arch", "workload", "launch", "copies", "time_us", "cycles", "active_cycles")
Row = dict[str, str]


def read(table: Path) -> list[Row]:
    return list(csv.DictReader(table.read_text().splitlines()))


def find(folder: Path, families: tuple[str, ...] = FAMILIES) -> list[Path]:
    """The tables of these families that gates.csv lists. Says which are missing."""
    names = [gate["table"] for gate in read(Path(__file__).parent / "gates.csv")]
    wanted = [folder / f"{name}.csv" for name in names if name.startswith(families)]
    if missing := [table.stem for table in wanted if not table.exists()]:
        print(f"Not at hand in {folder}, so skipped: {', '.join(missing)}", flush=True)
    return [table for table in wanted if table.exists()]


def problem(row: Row) -> list[str]:
    """The arguments that say what runs."""
    defines = [
        f"-D{name}={value}"
        for name, value in row.items()
        if value and name not in NOT_PARAMETERS and not name.startswith("note_")
    ]
    return ["--arch", row["arch"], row["workload"], *defines]


def method(row: Row) -> list[str]:
    """The arguments that say how it was timed."""
    return ["--launch", row["launch"], "--copies", row["copies"]]


def report(*command: str) -> dict[str, Any]:
    run = subprocess.run([*command, "--json"], capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{run.stderr}")
    return dict(json.loads(run.stdout))
