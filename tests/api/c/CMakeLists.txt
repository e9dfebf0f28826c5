waste_test(c_api waste_api waste_synth)
if(NOT APPLE)
  add_test(NAME exports COMMAND ${PROJECT_SOURCE_DIR}/tools/ci/check-exports $<TARGET_FILE:waste_pipe>)
endif()
