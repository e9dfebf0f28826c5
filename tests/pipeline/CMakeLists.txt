waste_test(pipeline CONFORMANCE waste_pipeline nlohmann_json::nlohmann_json)
if(WASTE_SANITIZE MATCHES thread)
  # ThreadSanitizer cannot see the locks inside the system's oneTBB. The same regions run on plain threads.
  target_compile_definitions(test_pipeline PRIVATE WASTE_TEST_WITHOUT_TBB)
endif()
