waste_test(measure waste_measure waste_synth waste_test_command)
target_compile_definitions(test_measure PRIVATE WASTE_TOOLS_DIR="${PROJECT_SOURCE_DIR}/tools"
                           WASTE_PIPE_BINARY="$<TARGET_FILE:waste-pipe>")
