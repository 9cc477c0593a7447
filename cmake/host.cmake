# A project that cross-compiles Tenon as a part of itself still needs a compiler that runs on this
# machine. It is built from the same sources, if tenon_add_kernels asks for it.

include(ExternalProject)
tenon_find_host_compiler()

set(host ${PROJECT_BINARY_DIR}/host)
ExternalProject_Add(tenon-host
  SOURCE_DIR ${PROJECT_SOURCE_DIR}
  BINARY_DIR ${host}
  CMAKE_ARGS -DCMAKE_C_COMPILER=${TENON_HOST_C_COMPILER} -DCMAKE_C_FLAGS= -DCMAKE_TOOLCHAIN_FILE=
             -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE} -DTENON_LLVM=${TENON_LLVM}
             -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER}
             -DTENON_WERROR=OFF -DTENON_TESTS=OFF -DTENON_CBLAS=OFF -DTENON_INSTALL=OFF
  INSTALL_COMMAND ""
  BUILD_BYPRODUCTS ${host}/tenon ${host}/libtenon.so
  EXCLUDE_FROM_ALL ON)

add_executable(Tenon::command IMPORTED GLOBAL)
add_dependencies(Tenon::command tenon-host)
set_target_properties(Tenon::command PROPERTIES
  IMPORTED_LOCATION ${host}/tenon
  TENON_HOST_LIBRARY ${host}/libtenon.so
  TENON_HOST_INCLUDE ${PROJECT_SOURCE_DIR}/include)
