# Reads, writes and records spec files and .npy files. The command and the stand-ins share it.
file(GLOB sources CONFIGURE_DEPENDS *.c)

add_library(spec STATIC ${sources})
target_include_directories(spec PUBLIC ..)
target_link_libraries(spec PUBLIC ptxanalysis PkgConfig::JANSSON)
