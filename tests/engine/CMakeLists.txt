waste_test(engine CONFORMANCE waste_api waste_synth)
if(WASTE_SANITIZE MATCHES thread)
  target_compile_definitions(test_engine PRIVATE WASTE_TEST_WITHOUT_TBB)
endif()
