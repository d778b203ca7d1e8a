#!/bin/bash
# Accuracy must come from mechanism: no GPU's name in the logic, and no timing constant in a graph.
set -euo pipefail
refuse() { # refuse WHAT GREP-ARGUMENT...
    ! grep -rnEi "${@:2}" | grep -vE '^[^:]*:[0-9]+: *(//|/?\*)|tilesim arch h100|base: h100' || { echo "found $1" >&2; exit 1; }
}
refuse "a GPU's name" '\b(a100|h100|h200|b200)' lib traces
refuse "a kernel's name in the engine" 'gemm|attention' lib/device lib/exec lib/reduce lib/run lib/model
refuse "a fixed delay in a shipped graph" 'op *= *"?delay|cycles *=|latency' traces
refuse "a time with a unit in the models" '[0-9] ?(ns|us|ms)\b|[0-9]e-(6|9)\b' lib/model
for file in configs/*.yaml; do
    (($(grep -c '# fitted' "$file") <= 16)) || { echo "$file has over 16 fitted keys" >&2; exit 1; }
done
! grep -nE '^ +[a-z_0-9]+: [^ #]' configs/*.yaml configs/*/*.yaml | grep -v '#' || { echo "a value has no source" >&2; exit 1; }
echo "scan: passed"
