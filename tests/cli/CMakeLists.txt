add_library(waste_test_command STATIC ../support/command.cpp)
target_link_libraries(waste_test_command PUBLIC waste_test_main)
target_compile_definitions(waste_test_command PRIVATE WASTE_PIPE_BINARY="$<TARGET_FILE:waste-pipe>")
add_dependencies(waste_test_command waste-pipe)

waste_test(cli waste_test_command waste_cli waste_synth)
if(WASTE_SANITIZE)
  target_compile_definitions(test_cli PRIVATE WASTE_SANITIZED)
endif()
