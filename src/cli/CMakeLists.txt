find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)

waste_library(waste_cli waste_api waste_convert waste_store waste_synth waste_server waste_measure)
target_include_directories(waste_cli SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_compile_definitions(waste_cli PUBLIC WASTE_DESCRIPTION="${PROJECT_DESCRIPTION}")
# Nothing here is hot, and more optimisation only lengthens the build.
target_compile_options(waste_cli PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)

add_executable(waste-pipe main.cpp)
set_target_properties(waste-pipe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(waste-pipe PRIVATE waste_cli)

if(WIN32)
  # Its manifest makes the arguments and the environment UTF-8.
  enable_language(RC)
  target_sources(waste-pipe PRIVATE ${PROJECT_SOURCE_DIR}/tools/cmake/windows/command.rc)
else()
  pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
  target_link_libraries(waste_cli PRIVATE PkgConfig::EDIT)
endif()
