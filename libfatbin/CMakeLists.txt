file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_library(fatbin STATIC ${sources})
target_compile_definitions(fatbin PRIVATE FATBIN_VERSION="${PROJECT_VERSION}")
target_include_directories(fatbin PUBLIC include .)
target_link_libraries(fatbin PUBLIC PkgConfig::ELF PkgConfig::DW PkgConfig::COMPRESSION
                                    ${IBERTY_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
# libarchive is loaded when it is first needed, so only its headers are wanted here.
target_include_directories(fatbin PRIVATE ${ARCHIVE_INCLUDE_DIRS})
