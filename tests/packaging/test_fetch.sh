#!/usr/bin/env bash
# FetchContent from a git URL, for this machine and for AArch64.
# shellcheck source=tests/packaging/common.sh
source "$TENON_SOURCE_DIR/tests/packaging/common.sh"
needs git

# A repository of the files as they are now, committed or not.
mkdir origin
cp -r "$TENON_SOURCE_DIR"/{CMakeLists.txt,cmake,include,ir,frontend,schedule,lower,autoschedule} \
    "$TENON_SOURCE_DIR"/{runtime,codegen,driver,tools} origin
git -C origin init --quiet --initial-branch main
git -C origin add .
git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
    commit --quiet --message Tenon

options=(-DURL="file://$work/origin" -DTUTORIAL="$tutorial" -DTENON_LLVM="$TENON_LLVM"
    -DCMAKE_BUILD_TYPE=None -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
if command -v ccache >/dev/null; then
    export CCACHE_DIR=$work/ccache
    options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
fi

build_project "$projects/fetch" native "${options[@]}"
expect_in "$(ctest --test-dir native --output-on-failure)" "0 tests failed out of 1"
! grep -q -e -Werror native/compile_commands.json || fail "Tenon forces -Werror on its user"
! grep -q -e '-Wconversion.*main\.c"' <(grep 6_cmake native/compile_commands.json) ||
    fail "Tenon's flags reach its user's code"

needs aarch64-linux-gnu-gcc qemu-aarch64
build_project "$projects/fetch" cross "${options[@]}" --toolchain "$tutorial/aarch64.cmake" \
    -DFETCHCONTENT_SOURCE_DIR_TENON="$work/native/_deps/tenon-src"
expect_in "$(readelf --file-header cross/filter)" AArch64
ctest --test-dir cross --output-on-failure --no-tests=error
