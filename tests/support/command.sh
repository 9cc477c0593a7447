# shellcheck shell=bash
# Sourced by the tests of the command, which then run in a temporary folder.

set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

# expect STATUS TEXT ARGUMENT...: tenon exits with STATUS, and says TEXT, on standard error unless
# STATUS is 0. Its output stays in the files out and err.
expect() {
    local wanted=$1 text=$2 status=0 stream=err
    shift 2
    "$TENON" "$@" >out 2>err || status=$?
    [[ $status == "$wanted" ]] || fail "tenon $*: status $status, not $wanted: $(cat out err)"
    [[ $wanted != 0 ]] || stream=out
    [[ $(<"$stream") == *"$text"* ]] || fail "tenon $*: no '$text' in: $(cat out err)"
}

# Whether AArch64 code can be linked and run here, as a foreign architecture.
can_emulate_aarch64() {
    [[ $(uname -m) == x86_64 ]] && hash aarch64-linux-gnu-gcc qemu-aarch64 2>/dev/null
}

has() {
    grep -qF -- "$2" "$1" || fail "no '$2' in $1: $(cat "$1")"
}

lacks() {
    ! grep -qF -- "$2" "$1" || fail "'$2' in $1: $(cat "$1")"
}
