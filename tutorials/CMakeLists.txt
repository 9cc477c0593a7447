# Each tutorial checks its own result, and so is a test. tests/packaging builds 6_cmake.

# tenon_add_tutorial(NAME SOURCE)
function(tenon_add_tutorial name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE Tenon::tenon m)
endfunction()

foreach(stem IN ITEMS 1_first_kernel 2_gemm 3_tensorize 4_layouts 5_int8 9_image_pipeline
                      10_recurrences 11_slow_kernel 12_micro_kernel)
  string(REGEX REPLACE "^[0-9]+" tutorial name ${stem})
  tenon_add_tutorial(${name} ${stem}.c)
  if(stem MATCHES "gemm|micro_kernel")
    tenon_add_test(${name} ${name} 131) # a size that is quick, and that no tile divides
  else()
    tenon_add_test(${name} ${name})
  endif()
endforeach()

# Python and MPI are not built for sanitizers.
if(TENON_SANITIZE)
  return()
endif()

find_program(TENON_PYTHON python3)
execute_process(COMMAND ${TENON_PYTHON} -c "import numpy; numpy.from_dlpack"
                RESULT_VARIABLE lacks_numpy OUTPUT_QUIET ERROR_QUIET)
if(lacks_numpy)
  message(STATUS "Leaving out the NumPy tutorial, which needs NumPy 1.23 or later")
else()
  tenon_add_test(tutorial_numpy
    ${TENON_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/7_numpy.py)
endif()

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND AND MPIEXEC_EXECUTABLE)
  tenon_add_tutorial(tutorial_mpi 8_mpi.c)
  target_link_libraries(tutorial_mpi PRIVATE MPI::MPI_C)
  # Three ranks over shared memory, however few cores there are, and in a container as root too.
  tenon_add_test(tutorial_mpi ${CMAKE_COMMAND} -E env
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    ${MPIEXEC_EXECUTABLE} --oversubscribe --mca pml ob1 --mca btl self,vader
    -n 3 $<TARGET_FILE:tutorial_mpi>)
else()
  message(STATUS "Leaving out the MPI tutorial, which needs libopenmpi-dev")
endif()
