# find_package(fatinspect) gives the libraries fatinspect::fatbin and fatinspect::ptxanalysis, each
# with a _static twin, the command fatinspect::fatinspect, and fatinspect_add_tests().
include(${CMAKE_CURRENT_LIST_DIR}/fatinspect-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/FatinspectTests.cmake)
