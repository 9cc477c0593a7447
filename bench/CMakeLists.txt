# The parts of the benchmarks that are timed. bench/run builds and drives them.

set(TENON_PEERS "" CACHE PATH "A prefix that holds the libraries to race against")
add_custom_target(bench)

function(bench_finish target)
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE ${ARGN} m)
  # By flag, not by path: the peers bring a libgomp of their own.
  target_compile_options(${target} PRIVATE ${OpenMP_C_FLAGS})
  target_link_options(${target} PRIVATE ${OpenMP_C_FLAGS})
  add_dependencies(bench ${target})
endfunction()

# bench_add_module(NAME SOURCE LIBRARY...): NAME.so, which the harness loads by itself, so that
# libraries with the same symbols never meet.
function(bench_add_module name source)
  add_library(bench-${name} MODULE peers/${source})
  set_target_properties(bench-${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  bench_finish(bench-${name} ${ARGN})
endfunction()

# bench_add_peer(NAME HEADER LIBRARY): likewise, if the library is in TENON_PEERS.
function(bench_add_peer name header library)
  set(file ${TENON_PEERS}/lib/lib${library}.so)
  if(TENON_PEERS AND EXISTS ${TENON_PEERS}/include/${header} AND EXISTS ${file})
    bench_add_module(${name} ${name}.c ${file})
    target_include_directories(bench-${name} SYSTEM PRIVATE ${TENON_PEERS}/include)
  else()
    file(REMOVE ${CMAKE_CURRENT_BINARY_DIR}/${name}.so)
  endif()
endfunction()

bench_add_module(tenon tenon.c tenon ${CMAKE_DL_LIBS})
bench_add_module(pool pool.c tenon)
bench_add_module(limits limits.c tenon-internal)
bench_add_peer(onednn dnnl.h dnnl)
bench_add_peer(openblas cblas.h openblas)
bench_add_peer(blis blis.h blis)
bench_add_peer(libxsmm libxsmm.h xsmm)

add_executable(bench-calls calls.c)
bench_finish(bench-calls tenon tenon-headers ${CMAKE_DL_LIBS})

add_library(bench-linked STATIC linked.c)
bench_finish(bench-linked)
add_dependencies(bench tenon-command tenon-runtime-static)

add_executable(bench-model models/main.c)
bench_finish(bench-model tenon)

add_executable(bench-decoder models/decoder.c models/gguf.c)
bench_finish(bench-decoder tenon)
