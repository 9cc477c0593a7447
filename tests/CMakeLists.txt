# Each test_NAME.c is a cmocka program, and each test_NAME.sh a script that exits with 0, or with 77
# to be skipped. Both find the paths of cmake/testing.cmake in their environment, and the programs
# also as macros.

find_path(TENON_CMOCKA_INCLUDE cmocka.h)
find_library(TENON_CMOCKA_LIBRARY cmocka)
if(NOT TENON_CMOCKA_INCLUDE OR NOT TENON_CMOCKA_LIBRARY)
  message(STATUS "Leaving out the tests, which need libcmocka-dev")
  return()
endif()

list(TRANSFORM tenon_test_paths REPLACE "^([A-Z_]+)=(.*)" "\\1=\"\\2\"" OUTPUT_VARIABLE macros)

# support/guest is a program of its own, which the tests build for other CPUs.
file(GLOB_RECURSE support CONFIGURE_DEPENDS support/*.c)
list(FILTER support EXCLUDE REGEX /support/guest/)
tenon_add_objects(tenon-test-objects ${support})
target_include_directories(tenon-test-objects SYSTEM PRIVATE ${TENON_CMOCKA_INCLUDE})
target_link_libraries(tenon-test-objects PRIVATE tenon-headers)
target_compile_definitions(tenon-test-objects PRIVATE ${macros})
add_library(tenon-test-support STATIC
  $<TARGET_OBJECTS:tenon-test-objects> $<TARGET_OBJECTS:tenon-command-objects>)
target_compile_definitions(tenon-test-support INTERFACE ${macros})
target_include_directories(tenon-test-support SYSTEM INTERFACE ${TENON_CMOCKA_INCLUDE})
target_link_libraries(tenon-test-support INTERFACE tenon-internal ${TENON_CMOCKA_LIBRARY})

if(TARGET tenon-cblas)
  add_dependencies(tenon-test-support tenon-cblas)
endif()

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE tenon-test-support)

  # A test that defines __wrap_malloc intercepts Tenon's calls of malloc, and so on.
  file(STRINGS ${source} wrappers REGEX "__wrap_")
  string(REGEX MATCHALL "__wrap_[A-Za-z0-9_]+" wrappers "${wrappers}")
  list(TRANSFORM wrappers REPLACE "^__wrap_" "LINKER:--wrap=")
  target_link_options(${name} PRIVATE ${wrappers})
  if(wrappers)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  endif()

  tenon_add_test(${name} ${name})
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS test_*.sh)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  if(TARGET ${name})
    string(APPEND name _script)
  endif()
  tenon_add_test(${name} bash ${script})
endforeach()

# These install Tenon outside the checkout, and use it as other projects would.
if(TENON_INSTALL AND NOT TENON_SANITIZE)
  file(GLOB scripts CONFIGURE_DEPENDS packaging/test_*.sh)
  foreach(script IN LISTS scripts)
    string(REGEX REPLACE ".*/test_(.*)\\.sh$" "packaging_\\1" name ${script})
    tenon_add_test(${name} bash ${script})
  endforeach()
endif()
