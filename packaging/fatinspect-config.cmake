# find_package(fatinspect) gives the libraries fatinspect::fatbin and fatinspect::ptxanalysis, each
# with a _static twin, and the command fatinspect::fatinspect.
include(${CMAKE_CURRENT_LIST_DIR}/fatinspect-targets.cmake)
