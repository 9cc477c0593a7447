# Sets tenon_version to the version that the public headers state.

set(tenon_version_header ${CMAKE_CURRENT_LIST_DIR}/../include/tenon/version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tenon_version_header})
file(STRINGS ${tenon_version_header} tenon_version REGEX "^#define TN_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM tenon_version REPLACE ".* " "")
list(JOIN tenon_version . tenon_version)
