cmake_minimum_required(VERSION 3.22)
project(waste-pipe VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Runs mixture-of-experts language models larger than RAM by streaming experts from SSD")

include(CMakeDependentOption)
option(WASTE_BUILD_TOOLS "Build the waste-pipe command and the examples" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(WASTE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL} WASTE_BUILD_TOOLS OFF)
option(WASTE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(WASTE_USE_URING "Build the io_uring back end where liburing is found" ON)
option(WASTE_WERROR "Treat warnings as errors" OFF)
set(WASTE_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(tools/cmake/targets.cmake)
include(tools/cmake/dependencies.cmake)
include(tools/cmake/xgrammar.cmake)

foreach(folder kernels io pipeline src/support src/container src/model src/image src/text src/grammar src/jinja
        src/chat src/families src/engine src/api)
  add_subdirectory(${folder})
endforeach()
include(tools/cmake/library.cmake)

if(WASTE_BUILD_TOOLS)
  foreach(folder src/checkpoint src/convert src/store src/server src/cli tools/examples)
    add_subdirectory(${folder})
  endforeach()
  include(tools/cmake/python.cmake)
endif()

if(WASTE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tools/bench)
endif()

if(WASTE_INSTALL)
  include(tools/cmake/install.cmake)
endif()
