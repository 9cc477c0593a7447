# tenon-runtime: what compiled kernels call.

find_package(OpenMP REQUIRED COMPONENTS C)
# By name, so that an installed package does not depend on the folders of this compiler.
set(tenon_runtime_links ${OpenMP_C_LIB_NAMES} ${CMAKE_DL_LIBS} m)

tenon_add_objects(tenon-runtime-objects runtime/*.c)
target_link_libraries(tenon-runtime-objects PRIVATE OpenMP::OpenMP_C)
tenon_add_library(tenon-runtime EXPORT_AS runtime
  OBJECTS tenon-runtime-objects
  LINK $<BUILD_INTERFACE:OpenMP::OpenMP_C> ${tenon_runtime_links})
