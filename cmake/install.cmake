# Installing and packaging. What is installed may be moved: it names its own files by relative paths.

include(CMakePackageConfigHelpers)

# tenon_install_pc(NAME DESCRIPTION REQUIRES LIBRARY...)
function(tenon_install_pc pc_name pc_description pc_requires)
  file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
  file(RELATIVE_PATH pc_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(TRANSFORM ARGN PREPEND -l REGEX "^[^/]" OUTPUT_VARIABLE pc_private)
  list(JOIN pc_private " " pc_private)
  configure_file(cmake/tenon.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# tenon_read_copyright(RESULT HEADER): the line is that of the version which is compiled in.
function(tenon_read_copyright result header)
  file(STRINGS ${header} line REGEX "Copyright" LIMIT_COUNT 1)
  string(REGEX MATCH "Copyright.*" line "${line}")
  set(${result} "${line}" PARENT_SCOPE)
endfunction()

set(tenon_package ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
set(tenon_sources ${CMAKE_INSTALL_DATADIR}/tenon)

install(TARGETS tenon-runtime tenon-runtime-static EXPORT TenonTargets)
tenon_install_pc(tenon-runtime "What kernels compiled by Tenon call" "" ${tenon_runtime_links})

if(TENON_RUNTIME_ONLY)
  install(FILES include/tenon/base.h include/tenon/runtime.h
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tenon)
else()
  install(TARGETS tenon tenon-static tenon-command EXPORT TenonTargets)
  if(TARGET tenon-cblas)
    install(TARGETS tenon-cblas EXPORT TenonTargets)
  endif()
  install(DIRECTORY include/tenon TYPE INCLUDE)
  install(DIRECTORY docs tutorials TYPE DOC PATTERN __pycache__ EXCLUDE PATTERN tenon.1 EXCLUDE)
  # The manual links to these.
  install(FILES bench/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/bench)
  install(FILES bench/models/formats.tn DESTINATION ${CMAKE_INSTALL_DOCDIR}/bench/models)
  install(FILES docs/tenon.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  tenon_read_copyright(tenon_xxhash_copyright ${TENON_XXHASH_INCLUDE}/xxhash.h)
  tenon_read_copyright(tenon_jansson_copyright ${TENON_JANSSON_INCLUDE}/jansson.h)
  configure_file(cmake/NOTICES.in NOTICES @ONLY)
  install(FILES README.md CHANGELOG.md ${PROJECT_BINARY_DIR}/NOTICES TYPE DOC)
  tenon_install_pc(tenon "${PROJECT_DESCRIPTION}" tenon-runtime ${tenon_links})

  # A cross build compiles the runtime for its target. It gets headers of its own, since
  # /usr/include would bring this machine's C library with it.
  install(DIRECTORY runtime include DESTINATION ${tenon_sources})
endif()

install(EXPORT TenonTargets NAMESPACE Tenon:: DESTINATION ${tenon_package})
configure_package_config_file(cmake/TenonConfig.cmake.in package/TenonConfig.cmake
  INSTALL_DESTINATION ${tenon_package}
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_LIBDIR tenon_sources)
write_basic_package_version_file(package/TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${tenon_package})
install(FILES cmake/TenonKernels.cmake DESTINATION ${tenon_package})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_NAME tenon)
  if(TENON_RUNTIME_ONLY)
    set(CPACK_PACKAGE_NAME tenon-runtime)
    set(CPACK_DEBIAN_PACKAGE_CONFLICTS tenon)
  else()
    set(CPACK_DEBIAN_PACKAGE_DEPENDS libdlpack-dev)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc, libc6-dev, libjansson-dev")
  endif()
  set(CPACK_PACKAGE_FILE_NAME
      ${CPACK_PACKAGE_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The Tenon project")
  set(CPACK_PACKAGE_DESCRIPTION
      "Compiles tensor expressions to x86-64 and AArch64 code, just in time or ahead of time.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  if(CMAKE_CROSSCOMPILING)
    set(CPACK_GENERATOR TGZ)
  endif()
  include(CPack)
endif()
