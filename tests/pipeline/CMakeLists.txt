waste_test(pipeline CONFORMANCE waste_pipeline nlohmann_json::nlohmann_json)
