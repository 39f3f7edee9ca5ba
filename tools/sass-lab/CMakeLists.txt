# For those who work on the SASS table, and for its tests. It is not installed.
add_executable(sass-words words.c random.c shapes.c)
target_link_libraries(sass-words PRIVATE fatbin)
