# The second file waits for a word from the test.
add_custom_command(OUTPUT two.cpp COMMAND ${CMAKE_COMMAND} -P ${CMAKE_SOURCE_DIR}/cmake/wait.cmake DEPENDS first)
add_library(first STATIC one.cpp)
add_library(c10 SHARED two.cpp)
