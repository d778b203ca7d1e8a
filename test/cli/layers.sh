#!/bin/bash
# A folder of lib/ includes only itself and those before it, and sim/ only the public headers and
# its own. Usage: layers.sh [ROOT]
set -euo pipefail
layers=(base expr arch graph frontend model device exec reduce options document run analysis study report)

includes() { # includes FOLDER: prints FILE:LINE and the header, with its opening " or <
    grep -rnE --include='*.[ch]' --include='*.def' '^\s*#\s*include\s*["<]' "$1" |
        sed -E 's/^([^:]*:[0-9]+):[^"<]*(["<][^">]*).*/\1 \2/' || true
}

is_allowed() { # is_allowed FOLDER HEADER LAYER...: whether it is FOLDER's own, in a LAYER, or outside lib/
    local folder=$1 name=${2:1} top
    top=${name%%/*}
    [[ $name != *..* ]] || return 1
    [[ $name != tilesim/* && ! -f $folder/$name && " ${*:3} " != *" $top "* ]] || return 0
    [[ $2 == '<'* && ! -d lib/$top && " ${layers[*]} " != *" $top "* ]]
}

check_folder() { # check_folder FOLDER LAYER...
    local place header
    includes "$1" | while read -r place header; do
        is_allowed "$1" "$header" "${@:2}" || echo "$place: $1 may not include ${header:1}"
    done
}

violations() ( # violations ROOT
    cd "$1"
    [[ -d lib && -d sim ]] || echo "$1 has no lib/ and sim/"
    for folder in lib/*/; do
        [[ " ${layers[*]} " == *" $(basename "$folder") "* ]] || echo "${folder%/} is not in the list of layers"
    done
    for i in "${!layers[@]}"; do
        [[ ! -d lib/${layers[i]} ]] || check_folder "lib/${layers[i]}" "${layers[@]:0:i+1}"
    done
    check_folder sim
)

test_itself() {
    tree=$(mktemp -d)
    trap 'rm -rf "$tree"' EXIT
    mkdir -p "$tree"/{lib/{base,graph,stray},sim}
    touch "$tree/sim/own.h"
    printf '#include %s\n' '"base/a.h"' '"graph/b.h"' '<graph/b.h>' '"../graph/b.h"' '<sys/stat.h>' >"$tree/lib/base/a.c"
    printf '#include %s\n' '"base/a.h"' '"graph/b.h"' '<tilesim/run.h>' '"stray/c.h"' >"$tree/lib/graph/b.h"
    printf '#include %s\n' '"own.h"' '<tilesim/run.h>' '<stdio.h>' '"base/a.h"' >"$tree/sim/main.c"
    diff - <(violations "$tree") <<END || { echo "the check of layers fails on its own example" >&2; exit 1; }
lib/stray is not in the list of layers
lib/base/a.c:2: lib/base may not include graph/b.h
lib/base/a.c:3: lib/base may not include graph/b.h
lib/base/a.c:4: lib/base may not include ../graph/b.h
lib/graph/b.h:4: lib/graph may not include stray/c.h
sim/main.c:4: sim may not include base/a.h
END
}

test_itself
root=${1:-.}
[[ -d $root ]] || { echo "$root is no folder" >&2; exit 1; }
found=$(violations "$root")
[[ -z $found ]] || { printf '%s\nthe layers are, from the lowest: %s\n' "$found" "${layers[*]}" >&2; exit 1; }
echo "layers: passed"
