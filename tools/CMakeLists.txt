add_subdirectory(spec)
add_subdirectory(runtime)
add_subdirectory(fatinspect)
if(FATINSPECT_TESTS)
    add_subdirectory(sass-lab)
endif()

# All that users run, without the tests.
add_custom_target(product DEPENDS fatinspect)
