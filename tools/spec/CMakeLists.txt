# Launches as data: specs, .npy files, and recording. The command and the stand-ins share it.
file(GLOB sources CONFIGURE_DEPENDS *.c)

add_library(spec STATIC ${sources})
target_include_directories(spec PUBLIC ..)
target_link_libraries(spec PUBLIC ptxanalysis PkgConfig::JANSSON)
