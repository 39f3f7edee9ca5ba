file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_executable(fatinspect ${sources})
target_include_directories(fatinspect PRIVATE .)
target_link_libraries(fatinspect PRIVATE spec ptxanalysis PkgConfig::JANSSON)

add_executable(fatinspect::fatinspect ALIAS fatinspect)
install(TARGETS fatinspect EXPORT fatinspect)
