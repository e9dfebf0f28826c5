cmake_minimum_required(VERSION 3.22)
project(waste-pipe VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Runs mixture-of-experts language models larger than RAM by streaming experts from SSD")

option(WASTE_BUILD_TOOLS "Build the waste-pipe command" ${PROJECT_IS_TOP_LEVEL})
option(WASTE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WASTE_USE_URING "Build the io_uring back end where liburing is found" ON)
option(WASTE_WERROR "Treat warnings as errors" OFF)
set(WASTE_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/targets.cmake)
include(cmake/dependencies.cmake)

file(GLOB libraries CONFIGURE_DEPENDS kernels/CMakeLists.txt io/CMakeLists.txt pipeline/CMakeLists.txt src/*/CMakeLists.txt)
foreach(library ${libraries})
  get_filename_component(folder ${library} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

if(WASTE_BUILD_TOOLS)
  foreach(tool server measure cli)
    if(EXISTS ${PROJECT_SOURCE_DIR}/tools/${tool}/CMakeLists.txt)
      add_subdirectory(tools/${tool})
    endif()
  endforeach()
endif()

if(WASTE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
