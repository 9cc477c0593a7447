# Static and shared libraries of kernels in one program, and each kind of libtenon, from C and C++.
cmake_minimum_required(VERSION 3.21)
project(Several LANGUAGES C CXX)
find_package(Tenon 0.1 REQUIRED)
enable_testing()
add_compile_options(-Wall -Wextra -Werror)

tenon_add_kernels(powers square.tn cube.tn SIZES N=32 SIDE=32)
tenon_add_kernels(doubling SHARED twice.tn THREADS 2)
tenon_add_kernels(negation SHARED negate.tn TARGET host THREADS 1)

function(add_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

configure_file(main.c main.cpp COPYONLY)
add_program(from_c main.c powers doubling negation)
add_program(from_cpp ${PROJECT_BINARY_DIR}/main.cpp powers doubling negation)

if(TARGET Tenon::cblas)
  configure_file(vendor.tn square.tn COPYONLY)
  tenon_add_kernels(vendor ${PROJECT_BINARY_DIR}/square.tn cube.tn SIZES N=32 SIDE=32
                    LINK Tenon::cblas)
  add_program(with_cblas main.c vendor doubling negation Tenon::cblas)
endif()

configure_file(${JIT_PROGRAM} jit.cpp COPYONLY)
add_program(jit_static ${JIT_PROGRAM} Tenon::tenon-static)
add_program(jit_shared ${PROJECT_BINARY_DIR}/jit.cpp Tenon::tenon)
