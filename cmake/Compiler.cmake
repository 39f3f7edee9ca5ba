# How every target of the project is compiled.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
    # Assertions stay on: they guard our own mistakes, and cost next to nothing.
    set(CMAKE_C_FLAGS_RELEASE "-O2" CACHE STRING "Flags for Release builds" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_C_COMPILER_LAUNCHER)
    set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
# The emulator's results depend on which multiplies and adds are fused, so the compiler fuses none.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -Wundef -Wno-missing-field-initializers)
if(FATINSPECT_WERROR)
    add_compile_options(-Werror)
endif()
if(FATINSPECT_SANITIZE)
    add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined
                        -fno-sanitize-recover=all)
    add_compile_definitions(EMU_NO_FORCED_INLINING)
    add_link_options(-fsanitize=address,undefined)
endif()
if(FATINSPECT_SANITIZE_THREADS)
    add_compile_options(-O1 -g1 -fsanitize=thread)
    add_link_options(-fsanitize=thread)
    add_compile_definitions(EMU_NO_FORCED_INLINING)
endif()
if(FATINSPECT_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link -Wno-pass-failed)
endif()
