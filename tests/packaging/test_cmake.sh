#!/usr/bin/env bash
# find_package(Tenon) and tenon_add_kernels, on the tutorial's project.
# shellcheck source=tests/packaging/common.sh
source "$TENON_SOURCE_DIR/tests/packaging/common.sh"

output=$(cmake -S "$TENON_SOURCE_DIR" -B no-llvm -DTENON_LLVM=19 -DCMAKE_FIND_ROOT_PATH="$work" \
    -DCMAKE_PROJECT_Tenon_INCLUDE="$projects/hide_programs.cmake" 2>&1) && fail "it needs no LLVM"
expect_in "$(tr -s ' \n' ' ' <<<"$output")" "install llvm-19-dev"

install_tenon

cp -r "$tutorial" "a project"
build_project "a project" "a build"
expect_in "$("a build/filter")" "  6 12 18 24 30 22"
expect_no_llvm "a build/filter"
[[ $(cmake --build "a build") != *Compiling* ]] || fail "an unchanged kernel was compiled again"

# Another folder, time, locale and thread count give the same bytes.
cp -r "$tutorial" elsewhere
TZ=UTC-9 LC_ALL=C OMP_NUM_THREADS=1 build_project elsewhere again
for file in {blur,scale}.{o,h}; do
    cmp "a build/kernels.kernels/$file" "again/kernels.kernels/$file"
done

# The program now finds the result wrong, and says so in its status.
sed -i 's/for d in 3/for d in 2/' "a project/blur.tn"
cmake --build "a build"
expect_in "$("a build/filter" || :)" "  2  6 10 14 18 22"
sed -i 's/tn_mul/tn_add/' "a project/scale.c"
cmake --build "a build"
expect_in "$("a build/filter" || :)" "  3  5  7  9 11 13"

# expect_failure FILE SED_SCRIPT MESSAGE: the project fails to build once the file is edited.
expect_failure() {
    local output
    sed "$2" "$tutorial/$1" >"elsewhere/$1"
    output=$(cmake --build again 2>&1) && fail "the build succeeded after $2"
    expect_in "$(tr -s ' \n' ' ' <<<"$output")" "$3"
    cp "$tutorial/$1" "elsewhere/$1"
}
expect_failure blur.tn 's/pad(image/pad(imago/' "blur.tn:3:"
expect_failure scale.c 's/"factor", TN_F32/"factor", TN_I32/' "scale.c:11:"
expect_failure CMakeLists.txt 's/SIZES WIDTH=6/SIZES/' "SIZES needs a value"
expect_failure CMakeLists.txt 's/GENERATORS/GENERATOR/' "'GENERATOR' is neither a .tn file"
expect_failure CMakeLists.txt 's/kernels blur.tn/& blur.tn/' "would both make blur.h"
