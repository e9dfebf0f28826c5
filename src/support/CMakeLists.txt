waste_library(waste_support waste_io waste_kernels fmt::fmt nlohmann_json::nlohmann_json PkgConfig::DEFLATE PkgConfig::NETTLE PkgConfig::ICU)
target_include_directories(waste_support PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
