# tenon-cblas: the provider that calls the system's BLAS. It needs only Tenon's headers.

find_path(TENON_CBLAS_INCLUDE cblas.h PATH_SUFFIXES openblas)
find_library(TENON_CBLAS_LIBRARY NAMES openblas cblas blas)
if(TENON_CBLAS_INCLUDE AND TENON_CBLAS_LIBRARY)
  include(CheckLibraryExists)
  check_library_exists(${TENON_CBLAS_LIBRARY} cblas_sgemm "" TENON_HAS_CBLAS)
endif()
if(NOT TENON_HAS_CBLAS)
  message(STATUS "Leaving out the CBLAS provider, which needs a CBLAS such as libopenblas-dev")
  return()
endif()

add_library(tenon-cblas SHARED product.c provider.c)
add_library(Tenon::cblas ALIAS tenon-cblas)
target_include_directories(tenon-cblas
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(tenon-cblas SYSTEM PRIVATE ${TENON_CBLAS_INCLUDE})
target_link_libraries(tenon-cblas PRIVATE ${TENON_CBLAS_LIBRARY})
set_target_properties(tenon-cblas PROPERTIES
  EXPORT_NAME cblas
  C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
