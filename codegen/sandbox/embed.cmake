# Builds program.c as an executable of its own, which sandbox.c includes as bytes. The library
# thus needs no installed file, even when it is linked statically.

get_target_property(sources tenon-codegen-objects SOURCES)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_LIST_DIR}/program.c)
set_target_properties(tenon-codegen-objects PROPERTIES SOURCES "${sources}")

add_executable(tenon-sandbox ${CMAKE_CURRENT_LIST_DIR}/program.c)
target_include_directories(tenon-sandbox PRIVATE . include)
target_include_directories(tenon-sandbox SYSTEM PRIVATE ${tenon_llvm_include})
target_link_libraries(tenon-sandbox PRIVATE ${tenon_llvm_library})
# A sanitizer would report the crashes that it is there to take.
target_compile_options(tenon-sandbox PRIVATE -fno-sanitize=all)
target_link_options(tenon-sandbox PRIVATE -fno-sanitize=all)

set(program ${PROJECT_BINARY_DIR}/tenon-sandbox.stripped)
add_custom_command(OUTPUT ${program}
  COMMAND ${CMAKE_OBJCOPY} --strip-all $<TARGET_FILE:tenon-sandbox> ${program}
  DEPENDS tenon-sandbox VERBATIM)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/sandbox.c PROPERTIES
  OBJECT_DEPENDS ${program} COMPILE_DEFINITIONS "TN_SANDBOX_PROGRAM=\"${program}\"")
