#!/bin/sh
# Prints the man page, made from the program's own help so that the two cannot differ.
set -eu
program=$1
verbatim() { echo .nf; sed 's/\\/\\e/g; s/-/\\-/g; s/^[.'"'"']/\\\&&/'; echo .fi; }
printf '.TH TILESIM 1 "" "%s"\n.SH NAME\ntilesim \\- GPU performance simulator\n.SH DESCRIPTION\n' "$("$program" --version)"
"$program" --help | verbatim
for command in $("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    echo ".SH $command" | tr '[:lower:]' '[:upper:]'
    "$program" "$command" --help | verbatim
done
