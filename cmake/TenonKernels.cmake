# tenon_add_kernels(<name> [STATIC | SHARED] [<file.tn>...]
#                   [GENERATORS <file.c>...] [SIZES <NAME=N>...] [TARGET <target>] [THREADS <n>]
#                   [LINK <library>...])
#
# Makes the library <name>. Each a.tn, and each generator a.c, gives it a header a.h. A generator is
# a program that defines kernels with the C DSL and passes them to tn_generate(). LINK names shared
# libraries of this machine that hold providers.

include_guard(GLOBAL)

# The helpers read the variables of tenon_add_kernels: `name`, `folder`, `options` and `arg_*`.

# _tenon_emit(SOURCE COMMAND...): runs `COMMAND... OBJECT OPTIONS...` during the build, and adds the
# object and its header to the caller's `outputs`.
function(_tenon_emit source)
  cmake_path(GET source STEM LAST_ONLY stem)
  set(base ${folder}/${stem})
  if("${base}.o" IN_LIST outputs)
    message(FATAL_ERROR "tenon_add_kernels: two sources of '${name}' would both make ${stem}.h")
  endif()
  add_custom_command(OUTPUT ${base}.o ${base}.h
    COMMAND ${ARGN} ${base}.o ${options}
    DEPENDS ${source} ${ARGV1} ${arg_LINK}
    COMMENT "Compiling the kernels of ${stem}"
    VERBATIM)
  set(outputs ${outputs} ${base}.o ${base}.h PARENT_SCOPE)
endfunction()

# A generator runs during the build, so it is built for this machine even when nothing else is.
function(_tenon_add_generator result source)
  cmake_path(GET source STEM LAST_ONLY stem)
  get_target_property(host_library Tenon::command TENON_HOST_LIBRARY)
  if(NOT host_library)
    set(program ${name}-${stem}-generator)
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE Tenon::tenon)
  else()
    set(program ${folder}/${stem}-generator)
    get_target_property(include Tenon::command TENON_HOST_INCLUDE)
    cmake_path(GET host_library PARENT_PATH library_folder)
    tenon_find_host_compiler()
    add_custom_command(OUTPUT ${program}
      COMMAND ${TENON_HOST_C_COMPILER} -I${include} ${source} ${host_library} -lm
              -Wl,-rpath,${library_folder} -MD -MF ${program}.d -o ${program}
      DEPENDS ${source} Tenon::command
      DEPFILE ${program}.d
      VERBATIM)
  endif()
  set(${result} ${program} PARENT_SCOPE)
endfunction()

function(tenon_find_host_compiler)
  find_program(TENON_HOST_C_COMPILER NAMES cc gcc clang NO_CMAKE_FIND_ROOT_PATH REQUIRED
               DOC "The C compiler for programs that run during a cross build")
endfunction()

# Tenon's default is the architecture that it runs on, which a cross build must override.
function(_tenon_portable_target result)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    set(${result} aarch64:portable PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86.64|amd64|AMD64)$")
    set(${result} x86-64:portable PARENT_SCOPE)
  else()
    message(FATAL_ERROR "tenon_add_kernels: Tenon compiles for x86-64 and AArch64, but "
                        "CMAKE_SYSTEM_PROCESSOR is '${CMAKE_SYSTEM_PROCESSOR}'")
  endif()
endfunction()

# The command-line options for the caller's parsed arguments.
function(_tenon_options result)
  set(options "")
  if(NOT arg_TARGET AND CMAKE_CROSSCOMPILING)
    _tenon_portable_target(arg_TARGET)
  endif()
  if(arg_TARGET)
    list(APPEND options --target ${arg_TARGET})
  endif()
  if(arg_THREADS)
    list(APPEND options --threads ${arg_THREADS})
  endif()
  foreach(size IN LISTS arg_SIZES)
    list(APPEND options -D ${size})
  endforeach()
  # Several sources need not all have the same size names.
  set(sources ${arg_UNPARSED_ARGUMENTS} ${arg_GENERATORS})
  list(LENGTH sources count)
  if(count GREATER 1)
    list(APPEND options --ignore-unknown-sizes)
  endif()
  foreach(library IN LISTS arg_LINK)
    if(TARGET ${library})
      set(library $<TARGET_FILE:${library}>)
    endif()
    list(APPEND options --link ${library})
  endforeach()
  set(${result} ${options} PARENT_SCOPE)
endfunction()

function(tenon_add_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED" "TARGET;THREADS" "GENERATORS;SIZES;LINK")
  if(DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "tenon_add_kernels: ${arg_KEYWORDS_MISSING_VALUES} needs a value")
  elseif(NOT arg_UNPARSED_ARGUMENTS AND NOT arg_GENERATORS)
    message(FATAL_ERROR "tenon_add_kernels: '${name}' has no .tn file and no generator")
  elseif(NOT TARGET Tenon::command)
    message(FATAL_ERROR "tenon_add_kernels: this Tenon is only the runtime, and has no compiler")
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.kernels)
  file(MAKE_DIRECTORY ${folder})
  _tenon_options(options)
  set(outputs "")
  foreach(source IN LISTS arg_UNPARSED_ARGUMENTS)
    if(NOT source MATCHES "\\.tn$")
      message(FATAL_ERROR "tenon_add_kernels: '${source}' is neither a .tn file nor a keyword")
    endif()
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    _tenon_emit(${source} Tenon::command build ${source} -o)
  endforeach()
  foreach(source IN LISTS arg_GENERATORS)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    _tenon_add_generator(program ${source})
    _tenon_emit(${source} ${program})
  endforeach()

  if(arg_SHARED)
    add_library(${name} SHARED ${outputs})
  else()
    add_library(${name} STATIC ${outputs})
  endif()
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${folder}>)
  target_link_libraries(${name} PUBLIC Tenon::runtime-static)
endfunction()
