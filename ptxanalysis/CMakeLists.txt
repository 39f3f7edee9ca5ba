file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_library(ptxanalysis STATIC ${sources})
target_include_directories(ptxanalysis PUBLIC include .)
target_link_libraries(ptxanalysis PUBLIC fatbin m)
