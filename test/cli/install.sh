#!/bin/bash
# Installs into a scratch folder, and uses that copy as a user's project would.
set -euo pipefail
build=$1 root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "install test failed on line $LINENO" >&2' ERR
prefix=$scratch/prefix
make -s install BUILD="$build" PREFIX="$prefix" DESTDIR="$scratch/stage"
mv "$scratch/stage$prefix" "$prefix"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib PATH=$prefix/bin:$PATH
cd "$scratch"

nm -D --defined-only "$prefix/lib/libtilesim.so" | awk '{ print $3 }' | LC_ALL=C sort | diff - "$root/test/data/exported_symbols.txt"
readelf -d "$prefix/lib/libtilesim.so" | grep -c 'SONAME.*libtilesim.so.1]' >/dev/null
for header in "$prefix"/include/tilesim/*.h; do
    cc -std=c11 -Wall -Wpedantic -Werror -fsyntax-only -I"$prefix/include" -x c "$header"
    c++ -Wall -Wpedantic -Werror -fsyntax-only -I"$prefix/include" -x c++ "$header"
done

read -ra flags <<<"$(pkg-config --cflags --libs tilesim)"
read -ra static_flags <<<"$(pkg-config --static --cflags --libs tilesim | sed 's/-ltilesim/-l:libtilesim.a/')"
cc "$root/examples/simulate_file.c" "${flags[@]}" -o simulate_file
cc "$root/examples/rank_tiles.c" "${static_flags[@]}" -o rank_tiles
cycles=$(tilesim --arch h100 gemm_hopper --json | sed -n 's/^  "cycles": \([0-9]*\),/\1/p')
[[ $(./simulate_file h100 "$root/traces/examples/gemm_hopper.dot") == "$cycles cycles, bound by tensor" ]]
[[ $(./rank_tiles) == "256x256 does not fit"*"128x256: "*"128x64: "* ]]

if command -v cmake >/dev/null; then
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(user C)' 'find_package(tilesim 1.0 REQUIRED)' \
        "add_executable(user $root/examples/simulate_file.c)" 'target_link_libraries(user tilesim::tilesim)' >CMakeLists.txt
    cmake -S . -B out -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    MAKEFLAGS='' cmake --build out >/dev/null
    out/user h100 one_tile >/dev/null
else
    echo "no cmake: its package file is not tested"
fi

if [[ -e $root/$build/cuda ]]; then
    [[ $(tilesim cuda --arch h100 -- true 2>&1 || true) == *"did not load the CUDA runtime"* ]]
fi

grep -q '^.SH SWEEP' "$prefix/share/man/man1/tilesim.1"
# shellcheck source=/dev/null
source "$prefix/share/bash-completion/completions/tilesim"
COMP_WORDS=(tilesim sweep --res) COMP_CWORD=2
_tilesim tilesim --res sweep
[[ ${COMPREPLY[*]} == --resume ]]

make -s -C "$root" uninstall PREFIX="$prefix"
[[ -z $(find "$prefix" ! -type d) ]]
echo "install: passed"
