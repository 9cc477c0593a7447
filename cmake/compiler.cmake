# The compiler: libtenon, the tenon command and the providers.

tenon_add_objects(tenon-core-objects
  ir/*.c frontend/*.c schedule/*.c lower/*.c autoschedule/*.c driver/*.c)
target_link_libraries(tenon-core-objects PRIVATE tenon-headers)
include(driver/embed_runtime.cmake)
target_sources(tenon-core-objects PRIVATE ${embedded_runtime})

# Only these see LLVM's headers.
tenon_add_objects(tenon-codegen-objects codegen/*.c)
target_link_libraries(tenon-codegen-objects PRIVATE tenon-headers)
target_include_directories(tenon-codegen-objects SYSTEM PRIVATE ${tenon_llvm_include})
include(codegen/sandbox/embed.cmake)

tenon_add_library(tenon EXPORT_AS tenon
  OBJECTS tenon-core-objects tenon-codegen-objects
  USES tenon-runtime
  LINK ${tenon_links})

# The same code with its private symbols in reach, for the command, tests and benchmarks.
add_library(tenon-internal STATIC
  $<TARGET_OBJECTS:tenon-core-objects>
  $<TARGET_OBJECTS:tenon-codegen-objects>
  $<TARGET_OBJECTS:tenon-runtime-objects>)
target_include_directories(tenon-internal INTERFACE . include)
target_link_libraries(tenon-internal INTERFACE tenon-headers ${tenon_links} OpenMP::OpenMP_C)

tenon_add_objects(tenon-command-objects tools/*.c)
target_link_libraries(tenon-command-objects PRIVATE tenon-headers)
add_executable(tenon-command $<TARGET_OBJECTS:tenon-command-objects>)
add_executable(Tenon::command ALIAS tenon-command)
target_link_libraries(tenon-command PRIVATE tenon-internal)
set_target_properties(tenon-command PROPERTIES OUTPUT_NAME tenon EXPORT_NAME command)

if(TENON_CBLAS)
  add_subdirectory(providers/cblas)
endif()
