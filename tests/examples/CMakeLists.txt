# Each example of generation must print what the command does.

set(examples ${PROJECT_SOURCE_DIR}/tools/examples)

function(waste_example_test name)
  add_test(NAME example-${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/answers-alike $<TARGET_FILE:waste-pipe>
                                        ${examples}/small-moe.json ${ARGN})
endfunction()

waste_example_test(cpp $<TARGET_FILE:stream>)
waste_example_test(c $<TARGET_FILE:stream_c>)

# A sanitized library cannot be loaded into an interpreter that is not.
find_program(PYTHON3 python3)
if(PYTHON3 AND NOT WASTE_SANITIZE)
  waste_example_test(python ${PYTHON3} ${examples}/stream.py)
  set_tests_properties(example-python PROPERTIES ENVIRONMENT WASTE_PIPE_LIBRARY=$<TARGET_FILE:waste_pipe>)
endif()

add_test(NAME example-tools COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/agree $<TARGET_FILE:waste-pipe> ${examples}/small-moe.json
                                    $<TARGET_FILE:tool_loop> $<TARGET_FILE:tool_loop_c>)
add_test(NAME example-host COMMAND host_moe_layer)

# Only the C++ driver links the part of the sanitizers' runtime that the library calls.
if(WASTE_SANITIZE)
  set_target_properties(stream_c tool_loop_c PROPERTIES LINKER_LANGUAGE CXX)
endif()
