# Functions that compile objects once, and make a shared and a static library of them.

# tenon_add_objects(NAME GLOB...): compiles what the patterns match, once for all libraries.
function(tenon_add_objects name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden)
endfunction()

# tenon_add_library(NAME EXPORT_AS name OBJECTS target... [USES tenon-library] [LINK library...])
# Makes the shared library NAME and the static NAME-static, which both export only what is marked
# TN_API: the static one holds a single object, whose hidden symbols have been made local.
function(tenon_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORT_AS;USES" "OBJECTS;LINK")
  list(TRANSFORM arg_OBJECTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

  add_library(${name} SHARED ${objects})
  if(NOT TENON_SANITIZE)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${name} PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH $ORIGIN)

  set(merged ${PROJECT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${merged}
    COMMAND ${CMAKE_LINKER} -r -o ${merged} ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged}
    DEPENDS ${arg_OBJECTS} ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name}-static STATIC ${merged})

  foreach(suffix "" -static)
    set_target_properties(${name}${suffix} PROPERTIES
      OUTPUT_NAME ${name} EXPORT_NAME ${arg_EXPORT_AS}${suffix} LINKER_LANGUAGE C)
    target_include_directories(${name}${suffix} INTERFACE
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${name}${suffix} PRIVATE ${arg_LINK})
    if(arg_USES)
      target_link_libraries(${name}${suffix} PUBLIC ${arg_USES}${suffix})
    endif()
    add_library(Tenon::${arg_EXPORT_AS}${suffix} ALIAS ${name}${suffix})
  endforeach()
endfunction()
