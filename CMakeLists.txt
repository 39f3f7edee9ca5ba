cmake_minimum_required(VERSION 3.22)
project(fatinspect VERSION 0.1.0 LANGUAGES C)

option(FATINSPECT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FATINSPECT_WERROR "Treat compiler warnings as errors" OFF)
option(FATINSPECT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FATINSPECT_FUZZ "Instrument for libFuzzer; it needs clang" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(libfatbin)
add_subdirectory(ptxanalysis)
add_subdirectory(tools)

if(FATINSPECT_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
