# Finds what the compiler is built on, or says what to install.

# In order of preference. 21 and 20 may work, but are not tested.
set(tenon_llvm_versions 22 19 21 20)

function(tenon_ask_llvm result program question)
  execute_process(COMMAND ${program} ${question} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

# Sets tenon_llvm_include and tenon_llvm_library, if this version's development files are there.
function(tenon_find_llvm major)
  find_program(config NAMES llvm-config-${major} llvm-config NO_CACHE
               HINTS /usr/lib/llvm-${major}/bin)
  if(NOT config)
    return()
  endif()
  tenon_ask_llvm(version ${config} --version)
  tenon_ask_llvm(include ${config} --includedir)
  tenon_ask_llvm(folder ${config} --libdir)
  if(version MATCHES "^${major}\\." AND EXISTS ${include}/llvm-c/Core.h
     AND EXISTS ${folder}/libLLVM.so)
    message(STATUS "Using LLVM ${version}")
    file(REAL_PATH ${folder}/libLLVM.so library)
    set(tenon_llvm_library ${library} PARENT_SCOPE)
    set(tenon_llvm_include ${include} PARENT_SCOPE)
    set(tenon_llvm_major ${major} PARENT_SCOPE)
  endif()
endfunction()

if(TENON_LLVM)
  if(NOT TENON_LLVM IN_LIST tenon_llvm_versions)
    message(FATAL_ERROR "TENON_LLVM is '${TENON_LLVM}', but Tenon needs LLVM 19 to 22.")
  endif()
  set(tenon_llvm_versions ${TENON_LLVM})
endif()
unset(tenon_llvm_library)
foreach(major IN LISTS tenon_llvm_versions)
  if(NOT tenon_llvm_library)
    tenon_find_llvm(${major})
  endif()
endforeach()
if(NOT tenon_llvm_library)
  # Suggests the versions that are tested, or the one that was asked for.
  list(FILTER tenon_llvm_versions INCLUDE REGEX "^(19|22|${TENON_LLVM})$")
  list(TRANSFORM tenon_llvm_versions REPLACE ".+" "llvm-\\0-dev")
  list(JOIN tenon_llvm_versions " or " packages)
  message(FATAL_ERROR "LLVM was not found. On Debian or Ubuntu, install ${packages}. Elsewhere, "
                      "put the llvm-config of an LLVM with a shared library on the PATH.")
endif()

find_path(TENON_XXHASH_INCLUDE xxhash.h)
find_path(TENON_DLPACK_INCLUDE dlpack/dlpack.h)
find_path(TENON_JANSSON_INCLUDE jansson.h)
find_library(TENON_JANSSON_LIBRARY jansson)

set(missing "")
foreach(name IN ITEMS XXHASH DLPACK JANSSON)
  if(NOT TENON_${name}_INCLUDE OR (name STREQUAL "JANSSON" AND NOT TENON_JANSSON_LIBRARY))
    string(TOLOWER " lib${name}-dev" package)
    string(APPEND missing ${package})
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "Some libraries were not found. On Debian or Ubuntu, install:${missing}")
endif()

add_library(tenon-headers INTERFACE)
target_include_directories(tenon-headers SYSTEM INTERFACE
  ${TENON_XXHASH_INCLUDE} ${TENON_DLPACK_INCLUDE} ${TENON_JANSSON_INCLUDE})
set(tenon_links ${tenon_llvm_library} ${TENON_JANSSON_LIBRARY} ${CMAKE_DL_LIBS} pthread m)
