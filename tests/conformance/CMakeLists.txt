# The program that replays the conformance suite through any libcuda.so.1.
add_executable(conformance_replay case.c images.c replay.c)
set_target_properties(conformance_replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_include_directories(conformance_replay PRIVATE ${PROJECT_SOURCE_DIR}/tools/runtime)
target_link_libraries(conformance_replay PRIVATE ${CMAKE_DL_LIBS} m)
