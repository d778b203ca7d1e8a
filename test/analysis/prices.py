"""Check the FLOP prices of functions against the SASS that nvcc makes for them."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

# Functions whose fast path is straight-line code. The others branch or predicate on the argument.
FUNCTIONS = {"div": "x / y", "expf": "expf(x)", "exp": "__expf(x)", "sqrt": "sqrtf(x)"}
FLOPS = {"FADD": 1, "FMUL": 1, "FFMA": 2}


def fast_path_flops(expression: str, target: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "f.cu"), Path(folder, "f.cubin")
        source.write_text(f"__global__ void f(float *p, float x, float y) {{ *p = {expression}; }}")
        subprocess.run(
            ["nvcc", "-O3", f"-arch={target}", "-cubin", source, "-o", binary], check=True
        )
        sass = subprocess.check_output(["cuobjdump", "-sass", binary], text=True)
    # Slow paths are subroutines after the EXIT, and predicated instructions handle denormals.
    opcodes = re.findall(r"\*/\s+([A-Z]+)", sass[: sass.index(" EXIT")])
    return sum(FLOPS.get(opcode, 0) for opcode in opcodes)


def main() -> int:
    arch = subprocess.check_output([sys.argv[1], "arch", "h100"], text=True)
    prices = dict(re.findall(r"^  (\w+): \{.*flops: (\d+)", arch, re.MULTILINE))
    wrong = 0
    for name, expression in FUNCTIONS.items():
        for target in ("sm_80", "sm_90"):
            flops = fast_path_flops(expression, target)
            print(f"{name} on {target}: nvcc {flops}, priced {prices[name]}")
            wrong += flops != int(prices[name])
    return wrong


if __name__ == "__main__":
    sys.exit(main())
