"""Fill in the times of bench/cases from NVIDIA's aiconfigurator-core package (Apache-2.0).

A time is the median over those of the table's software releases that the package holds. Only the
listed cases are kept from it.
"""

import csv
import importlib.metadata
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow.parquet

Row = dict[str, Any]
SGLANG = ["sglang/0.5.9", "sglang/0.5.10", "sglang/0.5.14"]
OTHERS = ["trtllm/1.2.0rc5", "trtllm/1.3.0rc10", "trtllm/1.3.0rc20", "vllm/0.19.0", "vllm/0.24.0"]
RELEASES = {
    "gemm_bf16_a100": [*SGLANG[:2], "trtllm/1.0.0", "vllm/0.14.0"],
    "gemm_bf16_h100": SGLANG + OTHERS,
    "gemm_bf16_b200": SGLANG + OTHERS,
    "prefill_b200": ["sglang/0.5.9", "sglang/0.5.14", "vllm/0.22.0"],
    "decode_a100": ["vllm/0.14.0"],
    "decode_h100": [*SGLANG[1:], "vllm/0.19.0"],
    "moe_h100": ["vllm/0.19.0", "vllm/0.24.0"],
    "allreduce_a100": ["nccl/2.27.3"],
    "allreduce_h100": ["nccl/2.27.3", "nccl/2.29.2"],
}


def gemm(dtype: str) -> Callable[[Row], Row | None]:
    return lambda r: {"M": r["m"], "N": r["n"], "K": r["k"]} if r["gemm_dtype"] == dtype else None


def attention(r: Row) -> Row | None:
    if r["kv_cache_dtype"] != "bfloat16" or r.get("attn_dtype") == "fp8" or r.get("window_size"):
        return None
    shape = {"batch": r["batch_size"], "heads": r["num_heads"], "seq": r["isl"] + r["step"]}
    if "head_dim" in r:
        shape |= {"kv_heads": r["num_key_value_heads"], "head_dim": r["head_dim"]}
    return shape


def moe(r: Row) -> Row | None:
    if (r["moe_dtype"], r["moe_ep_size"], r["distribution"]) != ("bfloat16", 1, "balanced"):
        return None
    shape = {"tokens": r["num_tokens"], "hidden": r["hidden_size"], "topk": r["topk"]}
    return shape | {"inter": r["inter_size"] // r["moe_tp_size"], "experts": r["num_experts"]}


def allreduce(r: Row) -> Row | None:
    wanted = (r["op_name"], r["nccl_dtype"]) == ("all_reduce", "half")
    return {"gpus": r["num_gpus"], "bytes": 2 * r["message_size"]} if wanted else None


SOURCES = {
    "gemm": ("gemm", gemm("bfloat16")),
    "linear_fp8": ("gemm", gemm("fp8")),
    "attention_prefill": ("context_attention", attention),
    "attention_decode": ("generation_attention", attention),
    "mla_decode": ("generation_mla", attention),
    "moe": ("moe", moe),
    "allreduce": ("nccl", allreduce),
}


def fill(table: Path, data: Path, folder: Path) -> None:
    cases = list(csv.DictReader(table.read_text().splitlines()))
    kind, shape_of = SOURCES[cases[0]["workload"]]
    times_us = defaultdict(list)
    positions: dict[tuple[int, ...], int] = {}
    for release in RELEASES.get(table.stem, SGLANG):
        for path in data.glob(f"{cases[0]['arch']}_sxm/*/{release}/{kind}_perf.parquet"):
            for row in pyarrow.parquet.read_table(path).to_pylist():
                shape = shape_of(row)
                if shape and not positions:
                    positions = {
                        tuple(int(c[key]) for key in shape): i for i, c in enumerate(cases)
                    }
                if shape and tuple(shape.values()) in positions:
                    times_us[positions[tuple(shape.values())]].append(1000 * row["latency"])
    print(f"{table.stem}: {len(times_us)} of {len(cases)} cases")
    if times_us:
        with (folder / table.name).open("w") as file:
            writer = csv.DictWriter(file, [*cases[0], "time_us"], lineterminator="\n")
            writer.writeheader()
            for index, samples in sorted(times_us.items()):
                writer.writerow(cases[index] | {"time_us": f"{statistics.median(samples):.2f}"})


if __name__ == "__main__":
    package = importlib.metadata.distribution("aiconfigurator-core")
    systems = Path(str(package.locate_file("aiconfigurator_core/systems/data")))
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for cases_file in sorted((Path(__file__).parent / "cases").glob("*.csv")):
        fill(cases_file, systems, Path(sys.argv[1]))
