#!/usr/bin/env bash
# The tarball, through pkg-config and CMake; and what its libraries export.
# shellcheck source=tests/packaging/common.sh
source "$TENON_SOURCE_DIR/tests/packaging/common.sh"
needs pkg-config "$CXX"

cpack --config "$TENON_BUILD_DIR/CPackConfig.cmake" -G TGZ -B "$work/packages"
prefix=$work/unpacked
mkdir "$prefix"
tar -xf packages/tenon-*.tar.gz -C "$prefix" --strip-components=1
if grep -rlF -e "$TENON_SOURCE_DIR" -e "$TENON_BUILD_DIR" "$prefix"/lib*/{cmake,pkgconfig}; then
    fail "those files name the checkout"
fi

expect_notices
expect_man_page
use_with_pkg_config
build_project "$projects/several" several -DJIT_PROGRAM="$TENON_SOURCE_DIR/tutorials/1_first_kernel.c"
ctest --test-dir several --output-on-failure --no-tests=error
expect_no_llvm several/from_cpp

# The libraries define what the headers declare, and nothing else.
cat "$prefix"/include/tenon/*.h | tr '\n' ' ' | grep -oP 'TN_API (?!extern|__attr)[^(;]*?\K\w+(?=\()' |
    grep -vx -e tn_library_provider -e tn_cblas_provider | sort -u >declared
nm -j --defined-only --dynamic "$prefix"/lib*/libtenon{,-runtime}.so | grep '^\w*$' | sort | grep . |
    diff declared -
nm -j --defined-only --extern-only "$prefix"/lib*/libtenon{,-runtime}.a | grep '^\w*$' | sort | grep . |
    diff declared -

rm "$prefix"/lib*/libtenon*.so*
compile "$CC" "--static tenon" "$TENON_SOURCE_DIR/tutorials/1_first_kernel.c" -o static
expect_in "$(./static)" "y = 321 0"
