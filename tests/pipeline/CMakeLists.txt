if(WASTE_SANITIZE MATCHES thread)
  # ThreadSanitizer cannot see the locks inside the system's oneTBB. The same regions run on plain threads.
  waste_test(pipeline CONFORMANCE waste_pipeline nlohmann_json::nlohmann_json MAY_SKIP uring)
  target_compile_definitions(test_pipeline PRIVATE WASTE_TEST_WITHOUT_TBB)
else()
  waste_test(pipeline CONFORMANCE waste_pipeline nlohmann_json::nlohmann_json MAY_SKIP uring pinning)
endif()
