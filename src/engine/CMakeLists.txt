waste_library(waste_engine waste_chat waste_vision waste_model waste_host)
target_compile_definitions(waste_engine PRIVATE WASTE_VERSION="${PROJECT_VERSION}")
