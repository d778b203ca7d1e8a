# Bash completion, which asks the program for its commands, flags and shipped names.
_tilesim() {
    local program=$1 word=$2 before=$3 command=run commands words
    commands=$("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p')
    grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands" && command=${COMP_WORDS[1]}
    if [[ $word == -* ]]; then
        words=$("$program" "$command" --help | sed -n '/^Options/,/^$/p' | grep -oE -- '--[a-z-]+')
    elif [[ $before == --arch || $before == -a || $before == --from ]]; then
        words=$("$program" list | sed -n '3,/^$/s/^  \([^ ]*\).*/\1/p')
    else
        words=$("$program" list --all | sed -n '/^Workloads/,$s/^  \([^ ][^ ]*\).*/\1/p')
        ((COMP_CWORD == 1)) && words+=" $commands"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _tilesim tilesim
