"""Regenerate the table and the plot of one study in docs/studies."""

import json
import re
import subprocess
import sys
from html import escape
from pathlib import Path
from typing import Any

import tables

PROGRAM, NAME, MEASURED = sys.argv[1:4]
FOLDER = Path(__file__).parent.parent / "docs" / "studies"
COLORS = ["#2563eb", "#f59e0b", "#dc2626", "#7c3aed", "#059669", "#0891b2"]
# The designs differ by a few percent, which is as much as sampling may be off.
LOCKED = ["--clock=1600", "--exact"]
Table = dict[str, dict[str, float | None]]


def report(*arguments: str) -> dict[str, Any]:
    """Empty for a configuration that does not fit."""
    run = subprocess.run([PROGRAM, *arguments, "--json"], capture_output=True, text=True)
    if run.returncode and not re.search("allows|does not fit", run.stderr):
        sys.exit(run.stderr)
    return dict(json.loads(run.stdout or "{}"))


def pipelines() -> tuple[str, Table]:
    def rate(rows: int, columns: int, kind: str) -> float | None:
        sizes = [f"-DBM={rows}", f"-DBN={columns}", f"-Dpipeline={kind}", *LOCKED]
        return report("--arch=h100", "gemm_silu_pipelines", *sizes).get("tflops_per_s")

    kinds = ("plain", "cooperative", "pingpong", "three_stage")
    tiles = ((64, 128), (64, 256), (128, 128), (128, 256))
    return "TFLOP/s", {f"{m}x{n}": {kind: rate(m, n, kind) for kind in kinds} for m, n in tiles}


def fusion() -> tuple[str, Table]:
    common = ["--arch=h100", "--launch=graph", "--copies=8", "--exact"]
    topologies, table = ("crossbar", "ring", "mesh"), {}
    table["separate kernels"] = dict.fromkeys(
        topologies, report(*common, "decode_separate")["time_us"]
    )
    for mapping in ("keys", "channels"):
        for size in (1, 2, 4, 8, 16)[mapping == "channels" :]:
            fused = [*common, "decode_fused", f"-DC={size}", f"-Dmapping={mapping}"]
            table[f"{mapping}, cluster of {size}"] = {
                each: report(*fused, f"--set=noc.topology={each}").get("time_us")
                for each in topologies
            }
    return "microseconds", table


def attention() -> tuple[str, Table]:
    variants = {
        "FA4": [],
        "FA4, no emulated exp2": ["-DEMULATED=0"],
        "FA4, not decoupled": ["-Ddecoupled=false"],
        "FA4, neither": ["-DEMULATED=0", "-Ddecoupled=false"],
        "FA3's schedule": ["--set=tensor.wgmma=0.99"],
    }
    table = {}
    for name, flags in variants.items():
        kernel = "flash_attention_3" if "FA3" in name else "flash_attention_4"
        run = ["--arch=b200", kernel, "-Dseq=8192", "-Dcausal=false", *LOCKED, *flags]
        table[name] = {
            f"head {d}": report(*run, f"-Dhead_dim={d}")["tflops_per_s"] for d in (64, 128)
        }
    return "TFLOP/s", table


def edges() -> tuple[str, Table]:
    paths = [
        Path(__file__).parent / "measured" / f"cycles_{k}_h100.csv" for k in ("gemm", "attention")
    ]
    paths += sorted(tables.find(Path(MEASURED), (*tables.FAMILIES, "allreduce_", "mla_")))
    kinds = {"all edges": "none", "no cross-group order": "cross-group", "no order": "order"}
    return "MAPE, %", {
        path.stem: {
            label: report("validate", str(path), f"--ignore-edges={kind}")["mean_mape_percent"]
            for label, kind in kinds.items()
        }
        for path in paths
    }


def overlap() -> tuple[str, Table]:
    def time_us(channels: int, *flags: str) -> float | None:
        run = ["--arch=h100", "gemm_allreduce", f"-DCHANNELS={channels}", *LOCKED]
        return report(*run, *flags).get("time_us")

    ways = {"one stream": "overlap=false", "no SMs left": "FREE_SMS=0", "SMs left": "overlap=true"}
    return "microseconds", {
        f"{channels} channels": {name: time_us(channels, f"-D{way}") for name, way in ways.items()}
        for channels in (4, 8, 12, 16, 24, 32, 48)
    }


def markdown(unit: str, table: Table) -> str:
    columns = list(next(iter(table.values())))
    lines = [f"| {unit} | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
    for name, row in table.items():
        cells = (f"{value:.1f}" if value else "does not fit" for value in row.values())
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def bar_chart(unit: str, table: Table) -> str:
    columns = list(next(iter(table.values())))
    most = max(value or 0 for row in table.values() for value in row.values())
    parts, top = [f'<text x="8" y="18">{escape(unit)}</text>'], 32
    for i, column in enumerate(columns):
        parts.append(f'<text x="{190 + 130 * i}" y="18" fill="{COLORS[i]}">{escape(column)}</text>')
    for name, row in table.items():
        parts.append(f'<text x="8" y="{top + 6 * len(columns) + 4}">{escape(name)}</text>')
        for color, value in zip(COLORS, row.values(), strict=False):
            width = 500 * (value or 0) / most
            parts.append(
                f'<rect x="190" y="{top}" width="{width:.0f}" height="10" fill="{color}"/>'
            )
            top += 12
        top += 10
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {top}" font-family="sans-serif"'
    )
    return "\n".join([f'{head} font-size="12" style="background:#fff">', *parts, "</svg>\n"])


if __name__ == "__main__":
    studies = {each.__name__: each for each in (pipelines, fusion, attention, edges, overlap)}
    figures = studies[NAME]()
    page = FOLDER / f"{NAME}.md"
    page.write_text(re.sub(r"(?m)(^\|.*\n)+", markdown(*figures) + "\n", page.read_text(), count=1))
    (FOLDER / f"{NAME}.svg").write_text(bar_chart(*figures))
    print(markdown(*figures))
