waste_test(cli waste_test_command waste_cli waste_synth MAY_SKIP address-space tmpfs)
if(WASTE_SANITIZE)
  target_compile_definitions(test_cli PRIVATE WASTE_SANITIZED)
endif()
