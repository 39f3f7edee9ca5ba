# The libraries that users link: fatinspect::NAME (shared) and fatinspect::NAME_static.
#
# The project's own programs link the internal archive NAME, in which every name is global. For users,
# the part of it that exports.map needs is linked into one object, and every other name in that is made
# local. So even a static link cannot clash with a user's own `arena_alloc`.
set(FATINSPECT_SYSTEM_LIBRARIES dw elf z zstd lz4 m pthread)

function(add_public_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;DESCRIPTION;NEEDS" "")
    set(map ${PROJECT_SOURCE_DIR}/${arg_FOLDER}/exports.map)
    set(headers ${PROJECT_SOURCE_DIR}/${arg_FOLDER}/include)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
    set_target_properties(${name} PROPERTIES OUTPUT_NAME ${name}_internal)

    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${map})
    file(STRINGS ${map} exports REGEX "^ +[a-z0-9_]+;$")
    string(REGEX MATCHALL "[a-z0-9_]+" exports "${exports}")
    list(TRANSFORM exports PREPEND "-Wl,--undefined=" OUTPUT_VARIABLE roots)
    list(TRANSFORM exports PREPEND "--keep-global-symbol=" OUTPUT_VARIABLE kept)
    add_custom_command(
        OUTPUT ${object}
        COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${object} ${roots} $<TARGET_FILE:${name}>
                $<TARGET_FILE:fatbin> ${IBERTY_LIBRARY}
        COMMAND ${CMAKE_OBJCOPY} ${kept} ${object}
        DEPENDS ${name} fatbin ${map}
        COMMENT "Linking the public part of ${name}"
        VERBATIM)
    add_custom_target(${name}_object DEPENDS ${object})

    add_library(${name}_shared SHARED ${object})
    add_library(${name}_static STATIC ${object})
    set_target_properties(${name}_shared PROPERTIES EXPORT_NAME ${name} VERSION ${PROJECT_VERSION}
                                                    SOVERSION 0)
    target_link_options(${name}_shared PRIVATE LINKER:--version-script=${map} LINKER:--as-needed)
    add_library(fatinspect::${name} ALIAS ${name}_shared)
    add_library(fatinspect::${name}_static ALIAS ${name}_static)
    foreach(kind shared static)
        set(target ${name}_${kind})
        add_dependencies(${target} ${name}_object)
        set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
        target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${headers}>
                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
        target_link_libraries(${target} PRIVATE ${FATINSPECT_SYSTEM_LIBRARIES})
        if(arg_NEEDS)
            target_link_libraries(${target} INTERFACE ${arg_NEEDS}_${kind})
        endif()
        install(TARGETS ${target} EXPORT fatinspect COMPONENT development)
    endforeach()
    install(DIRECTORY ${headers}/ TYPE INCLUDE COMPONENT development)

    file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
         ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    list(JOIN FATINSPECT_SYSTEM_LIBRARIES " -l" pc_private)
    configure_file(${PROJECT_SOURCE_DIR}/packaging/library.pc.in ${name}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endfunction()
