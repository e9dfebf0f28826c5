pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus>=3)

waste_library(waste_store waste_support)
target_link_libraries(waste_store PRIVATE waste_convert waste_engine PkgConfig::TOML)
