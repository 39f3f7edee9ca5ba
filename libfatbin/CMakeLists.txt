file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

# The SASS table is compiled by a Python script, so a cross build needs no compiler for the host.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
file(GLOB sass_table CONFIGURE_DEPENDS sass/table/*.txt)
file(GLOB sass_compiler CONFIGURE_DEPENDS sass/compiler/*.py)
add_custom_command(
    OUTPUT sass_table.c
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/sass/compiler/compile_table.py
            sass_table.c ${sass_table}
    DEPENDS ${sass_table} ${sass_compiler}
    COMMENT "Compiling the SASS table"
    VERBATIM)

add_library(fatbin STATIC ${sources} sass_table.c)
target_compile_definitions(fatbin PRIVATE FATBIN_VERSION="${PROJECT_VERSION}")
target_include_directories(fatbin PUBLIC include .)
target_link_libraries(fatbin PUBLIC PkgConfig::ELF PkgConfig::DW PkgConfig::COMPRESSION
                                    ${IBERTY_LIBRARY} Threads::Threads m ${CMAKE_DL_LIBS})
# libarchive is loaded when it is first needed, so only its headers are wanted here.
target_include_directories(fatbin PRIVATE ${ARCHIVE_INCLUDE_DIRS})
