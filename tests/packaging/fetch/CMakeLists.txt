# The CMake tutorial's program, with Tenon fetched and built as a part of the project.
cmake_minimum_required(VERSION 3.21)
project(Fetch LANGUAGES C)

include(FetchContent)
FetchContent_Declare(Tenon GIT_REPOSITORY ${URL} GIT_TAG main)
FetchContent_MakeAvailable(Tenon)

tenon_add_kernels(kernels ${TUTORIAL}/blur.tn GENERATORS ${TUTORIAL}/scale.c SIZES WIDTH=6)
add_executable(filter ${TUTORIAL}/main.c)
target_link_libraries(filter PRIVATE kernels)

enable_testing()
add_test(NAME filter COMMAND filter)
