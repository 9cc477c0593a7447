# Sets embedded_runtime to a C file that holds the runtime's sources as text, which `tenon build`
# compiles into each shared library.

file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/runtime/*.[ch]
  ${PROJECT_SOURCE_DIR}/include/tenon/base.h
  ${PROJECT_SOURCE_DIR}/include/tenon/runtime.h)

set(rows "")
foreach(path IN LISTS runtime_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  file(READ ${PROJECT_SOURCE_DIR}/${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND rows "{\"${path}\", (const unsigned char[]){${bytes}0}},\n")
endforeach()

set(embedded_runtime ${PROJECT_BINARY_DIR}/embedded_runtime.c)
file(CONFIGURE OUTPUT ${embedded_runtime} @ONLY CONTENT [[
#include "driver/toolchain.h"
const tn_embedded_file tn_runtime_files[] = {
@rows@{NULL, NULL}};
]])
