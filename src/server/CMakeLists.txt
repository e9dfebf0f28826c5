find_path(BEAST_INCLUDE_DIR boost/beast/http/parser.hpp REQUIRED)

waste_library(waste_server waste_api waste_store Threads::Threads)
target_include_directories(waste_server SYSTEM PRIVATE ${BEAST_INCLUDE_DIR})
# GCC 13 and later take a Field, which is a view, for the owner of what it returns.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  target_compile_options(waste_server PRIVATE -Wno-dangling-reference)
endif()
include(page/files.cmake)
