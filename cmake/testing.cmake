# What the tests and the tutorials share.

enable_testing()

# scripts/test joins several builds into one CTest run with these.
set(TENON_TEST_PREFIX "" CACHE STRING "What the name of each test starts with")
set(TENON_TEST_PATTERN "." CACHE STRING "A regular expression that chooses the tests")
set(TENON_TEST_EXCLUDE "^$" CACHE STRING "One that leaves some of those out")

set(tenon_test_paths
  TENON_SOURCE_DIR=${PROJECT_SOURCE_DIR}
  TENON_BUILD_DIR=${PROJECT_BINARY_DIR}
  TENON_COMMAND=${PROJECT_BINARY_DIR}/tenon
  TENON_RUNTIME=${PROJECT_BINARY_DIR}/libtenon-runtime.a)
if(TARGET tenon-cblas)
  list(APPEND tenon_test_paths TENON_CBLAS=$<TARGET_FILE:tenon-cblas>)
endif()

# tenon_add_test(NAME COMMAND...)
function(tenon_add_test name)
  if(NOT name MATCHES "${TENON_TEST_PATTERN}" OR name MATCHES "${TENON_TEST_EXCLUDE}")
    return()
  endif()
  set(environment ${tenon_test_paths}
    TENON=${PROJECT_BINARY_DIR}/tenon
    TENON_LLVM=${tenon_llvm_major}
    TENON_SANITIZE=${TENON_SANITIZE}
    TENON_LIBRARY=${PROJECT_BINARY_DIR}/libtenon.so
    PYTHONPATH=${PROJECT_SOURCE_DIR}/python
    CC=${CMAKE_C_COMPILER}
    CXX=c++
    OMP_WAIT_POLICY=passive) # tests run side by side, so idle threads must not spin
  add_test(NAME ${TENON_TEST_PREFIX}${name} COMMAND ${ARGN} COMMAND_EXPAND_LISTS)
  set_tests_properties(${TENON_TEST_PREFIX}${name} PROPERTIES
    SKIP_RETURN_CODE 77 TIMEOUT 300 ENVIRONMENT "${environment}")
endfunction()
