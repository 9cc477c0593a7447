# shellcheck shell=bash
# What the packaging tests share. Each works in a folder of its own, outside the checkout.
set -euo pipefail

# shellcheck disable=SC2034  # used by the scripts that source this file
projects=$TENON_SOURCE_DIR/tests/packaging tutorial=$TENON_SOURCE_DIR/tutorials/6_cmake
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
set -E
cd "$work"

fail() {
    echo "$*" >&2
    exit 1
}

# needs PROGRAM...: skips the test if one is missing.
needs() {
    local program
    for program; do
        command -v "$program" >/dev/null || { echo "skipped: needs $program" && exit 77; }
    done
}

# expect_in TEXT PART
expect_in() {
    [[ $1 == *"$2"* ]] || fail "expected '$2' in: $1"
}

# Installs in one place and moves the result to $prefix, since it must work from anywhere.
install_tenon() {
    cmake --install "$TENON_BUILD_DIR" --prefix "$work/first" >/dev/null
    prefix=$work/prefix
    mv "$work/first" "$prefix"
}

# build_project SOURCE BUILD CMAKE_OPTION...
build_project() {
    cmake -S "$1" -B "$2" --no-warn-unused-cli -DCMAKE_PREFIX_PATH="${prefix-}" "${@:3}"
    cmake --build "$2" --parallel 2
}

# with_pkg_config COMMAND...: runs it with the package in $prefix visible.
with_pkg_config() {
    local folder
    folder=$(dirname "$(find "$prefix" -name tenon-runtime.pc)")
    PKG_CONFIG_PATH=$folder LD_LIBRARY_PATH=$folder/.. "$@"
}

# compile COMPILER "PKG-CONFIG ARGUMENTS" COMPILER_ARGUMENT...
compile() {
    local query flags
    read -ra query <<<"$2"
    read -ra flags <<<"$(with_pkg_config pkg-config --cflags --libs "${query[@]}")"
    "$1" -Wall -Wextra -Werror "${@:3}" "${flags[@]}"
}

# Compiles a kernel just in time, and one ahead of time, with the package in $prefix alone.
use_with_pkg_config() {
    compile "$CC" tenon "$TENON_SOURCE_DIR/tutorials/1_first_kernel.c" -o first_kernel
    expect_in "$(with_pkg_config ./first_kernel)" "y = 321 0"
    "$prefix/bin/tenon" build "$projects/several/twice.tn" -o twice.o
    compile "$CC" tenon-runtime -I. "$projects/twice.c" twice.o -o twice
    with_pkg_config ./twice
    echo 'kernel wave(X: f64[1]) -> (Y: f64[1]) { Y[i] = sin(X[i]) }' >wave.tn
    echo '#include "wave.h"
        int main(void) { double x = 1, y; return wave(&x, &y) || (int)(100 * y) != 84; }' >wave.c
    "$prefix/bin/tenon" build wave.tn -o wave.o
    compile "$CC" tenon-runtime wave.c wave.o -o wave
    with_pkg_config ./wave
}

# The package in $prefix has the notices of the code that is compiled into it.
expect_notices() {
    local notices part
    notices=$(cat "$prefix"/share/doc/*/NOTICES)
    for part in "Yann Collet" "Redistributions in binary form" "Petri Lehtinen" "Permission is hereby"; do
        expect_in "$notices" "$part"
    done
}

expect_man_page() {
    cmp "$TENON_SOURCE_DIR/docs/tenon.1" "$prefix/share/man/man1/tenon.1"
}

expect_no_llvm() {
    local symbols
    symbols=$(readelf --dynamic --syms --wide "$1")
    [[ $symbols != *LLVM* && $symbols != *libtenon.so* ]] || fail "$1 needs the compiler"
}
