# Ahead of time: kernels become a library of your project, and the program needs no LLVM.
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_TENON_IS && cmake --build build && build/filter
#
# For AArch64, add `--toolchain aarch64.cmake`. `ctest --test-dir build` then runs it under qemu.
cmake_minimum_required(VERSION 3.21)
project(Filter LANGUAGES C)

find_package(Tenon 0.1 REQUIRED)

# blur.tn gives blur.h, and scale.c gives scale.h. Sizes that are not set here are passed at run time.
tenon_add_kernels(kernels blur.tn GENERATORS scale.c SIZES WIDTH=6)

add_executable(filter main.c)
target_link_libraries(filter PRIVATE kernels)

enable_testing()
add_test(NAME filter COMMAND filter)
