# What pip builds: the libraries of this checkout, to lie beside the package's modules.
cmake_minimum_required(VERSION 3.21)
project(TenonPython LANGUAGES C)

add_subdirectory(.. compiler)

# A wheel cannot hold the symbolic links that versioned names need.
set_property(TARGET tenon tenon-runtime PROPERTY VERSION)
set_property(TARGET tenon tenon-runtime PROPERTY SOVERSION)
install(TARGETS tenon tenon-runtime LIBRARY DESTINATION tenon)
