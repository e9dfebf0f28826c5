find_path(BEAST_INCLUDE_DIR boost/beast/http/parser.hpp REQUIRED)

waste_library(waste_server waste_api waste_store Threads::Threads)
target_include_directories(waste_server SYSTEM PRIVATE ${BEAST_INCLUDE_DIR})
include(page/files.cmake)
