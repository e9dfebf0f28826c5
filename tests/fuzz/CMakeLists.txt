option(WASTE_FUZZ "Build waste-fuzz; needs Clang, and WASTE_SANITIZE with fuzzer-no-link (see tools/ci/fuzz)" OFF)

# The targets are always built and run on their seeds, so that they keep up with the parsers.
add_library(waste_fuzz_targets STATIC targets.cpp)
target_link_libraries(waste_fuzz_targets PUBLIC waste_synth waste_checkpoint waste_grammar waste_jinja)
target_compile_definitions(waste_fuzz_targets PRIVATE WASTE_TEST_DATA_DIR="${PROJECT_SOURCE_DIR}/tests/data")

add_executable(test_fuzz seeds_test.cpp)
target_link_libraries(test_fuzz PRIVATE waste_test_main waste_fuzz_targets waste_api)
add_test(NAME fuzz-seeds COMMAND test_fuzz)

if(WASTE_FUZZ)
  # One file of the engine is all that is fuzzed, and the rest takes minutes to build.
  add_executable(waste-fuzz main.cpp ${PROJECT_SOURCE_DIR}/src/engine/session/state_file.cpp)
  target_link_libraries(waste-fuzz PRIVATE waste_fuzz_targets)
  target_link_options(waste-fuzz PRIVATE -fsanitize=fuzzer)
endif()
