waste_library(waste_api waste_engine)
target_compile_definitions(waste_api PRIVATE WASTE_VERSION="${PROJECT_VERSION}")
