#!/usr/bin/env bash
# Cross-compiling for AArch64: a project with kernels, and the runtime alone.
# shellcheck source=tests/packaging/common.sh
source "$TENON_SOURCE_DIR/tests/packaging/common.sh"
needs aarch64-linux-gnu-gcc qemu-aarch64 pkg-config
install_tenon

build_project "$tutorial" filter --toolchain "$tutorial/aarch64.cmake"
expect_in "$(readelf --file-header filter/filter)" AArch64
expect_no_llvm filter/filter
ctest --test-dir filter --output-on-failure --no-tests=error

"$prefix/bin/tenon" build "$projects/several/twice.tn" --target aarch64:portable -o twice.o
build_project "$TENON_SOURCE_DIR" runtime --toolchain "$tutorial/aarch64.cmake"
prefix=$work/for-aarch64
cmake --install runtime --prefix "$prefix"
compile aarch64-linux-gnu-gcc tenon-runtime -I. "$projects/twice.c" twice.o -o twice
with_pkg_config qemu-aarch64 -L /usr/aarch64-linux-gnu ./twice
