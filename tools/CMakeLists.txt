add_subdirectory(spec)
add_subdirectory(fatinspect)

# All that users run, without the tests.
add_custom_target(product DEPENDS fatinspect)
