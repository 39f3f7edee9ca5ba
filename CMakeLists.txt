cmake_minimum_required(VERSION 3.22)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(fatinspect VERSION ${version} LANGUAGES C
        DESCRIPTION "Inspect, judge and run CUDA binaries, with no GPU and no CUDA toolkit")

option(FATINSPECT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FATINSPECT_WERROR "Treat compiler warnings as errors" OFF)
option(FATINSPECT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FATINSPECT_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(FATINSPECT_FUZZ "Instrument for libFuzzer; it needs clang" OFF)
option(FATINSPECT_BUNDLE "Reach libarchive through a library that a wheel can bundle" OFF)

# What the command needs at run time, and all that a wheel holds.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME product)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/FatinspectTests.cmake) # for projects that build us with FetchContent

add_subdirectory(libfatbin)
add_subdirectory(ptxanalysis)
add_subdirectory(tools)
add_subdirectory(packaging)

if(FATINSPECT_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
