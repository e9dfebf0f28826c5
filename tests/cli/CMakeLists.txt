if(NOT TARGET waste-pipe)
  return()
endif()

add_library(waste_test_command STATIC ../support/command.cpp)
target_link_libraries(waste_test_command PUBLIC waste_test_main)
target_compile_definitions(waste_test_command PRIVATE WASTE_PIPE_BINARY="$<TARGET_FILE:waste-pipe>")
add_dependencies(waste_test_command waste-pipe)
