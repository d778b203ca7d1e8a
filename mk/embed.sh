#!/bin/sh
# Prints C that holds the named files, for lib/base/file.c to find.
set -eu
echo '#include "base/file.h"'
i=0
for file in "$@"; do
    echo "static const unsigned char file_$i[] = {"
    od -An -v -tu1 "$file" | sed 's/\([0-9][0-9]*\)/\1,/g'
    echo '0};'
    i=$((i + 1))
done
echo 'const ts_shipped_file ts_shipped_files[] = {'
i=0
for file in "$@"; do
    echo "{\"$file\", file_$i, sizeof file_$i - 1},"
    i=$((i + 1))
done
echo '{0, 0, 0}};'
