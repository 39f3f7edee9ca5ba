# Each file is one CTest test: unit/*.c on cmocka, and cli/ and oracle/ on pytest.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM unit_sources ${unit_tests})
add_library(test_support STATIC ${unit_sources})
target_compile_definitions(test_support PUBLIC TESTDATA="${PROJECT_SOURCE_DIR}/testdata")
target_link_libraries(test_support PUBLIC ptxanalysis PkgConfig::CMOCKA)

foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME unit/${name} COMMAND ${name})
    set_tests_properties(unit/${name} PROPERTIES TIMEOUT 600)
endforeach()
target_link_libraries(test_spec PRIVATE spec)
target_link_libraries(test_queue PRIVATE cuda)
target_include_directories(test_queue PRIVATE ${PROJECT_SOURCE_DIR}/tools/runtime)
# One of its kernels faults on purpose, for which the stand-in would fail the whole process.
set_tests_properties(unit/test_queue PROPERTIES ENVIRONMENT FATINSPECT_EXEC_EXIT_CODE=0)

add_subdirectory(conformance)
add_subdirectory(fuzz)

add_executable(run_kernel ${PROJECT_SOURCE_DIR}/examples/run_kernel.c)
set_target_properties(run_kernel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(run_kernel PRIVATE ptxanalysis)
add_test(NAME examples/run_kernel COMMAND run_kernel)
set_tests_properties(examples/run_kernel PROPERTIES PASS_REGULAR_EXPRESSION "^1 4 9 16\n$")

function(add_python_test name file)
    add_test(NAME ${name} COMMAND ${PYTEST} -q -rs tests/${file} ${ARGN}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1800 ENVIRONMENT
        "FATINSPECT_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endfunction()

# This file takes minutes, so it runs in parts, which come first to keep every core busy to the end.
set(longest oracle/test_exec_programs)
foreach(part RANGE 1 4)
    add_python_test(${longest}_${part} ${longest}.py --part=${part}/4)
    set_tests_properties(${longest}_${part} PROPERTIES COST 100)
endforeach()

file(GLOB python_tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS cli/test_*.py
     oracle/test_*.py)
list(REMOVE_ITEM python_tests ${longest}.py)
foreach(file ${python_tests})
    string(REGEX REPLACE "\\.py$" "" name ${file})
    add_python_test(${name} ${file})
endforeach()

add_executable(parse_ptx bench/parse_ptx.c)
set_target_properties(parse_ptx PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(parse_ptx PRIVATE fatbin)
