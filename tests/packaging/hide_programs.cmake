# Makes find_program look only under CMAKE_FIND_ROOT_PATH, as on a machine without LLVM.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM ONLY)
