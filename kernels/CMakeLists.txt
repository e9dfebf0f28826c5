# Also a project of its own (cmake -S kernels), so that it cross-compiles without the engine's dependencies.
cmake_minimum_required(VERSION 3.22)
get_filename_component(root ${CMAKE_CURRENT_SOURCE_DIR} DIRECTORY)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(waste-kernels LANGUAGES CXX)
  option(WASTE_BUILD_TESTS "Build the tests" OFF)
  include(${root}/tools/cmake/targets.cmake)
endif()

option(WASTE_SIMDE "Build the AVX-512 kernels on SIMDe and no other tuned ones, to test them on any x86-64 processor" OFF)

set(isas portable)
if(WASTE_SIMDE)
  list(APPEND isas avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND isas avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(APPEND isas neon)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp experts/*.cpp rotation/*.cpp)
add_library(waste_kernels STATIC ${sources})
target_include_directories(waste_kernels PUBLIC ${root})
target_compile_options(waste_kernels PRIVATE -O2)

# No file gets -m flags: target.hpp says how code is compiled for an instruction set.
foreach(isa ${isas})
  file(GLOB sources CONFIGURE_DEPENDS simd/${isa}/*.cpp)
  target_sources(waste_kernels PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  string(TOUPPER ${isa} name)
  target_compile_definitions(waste_kernels PRIVATE WASTE_HAS_${name})
endforeach()

if(WASTE_SIMDE)
  find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h REQUIRED)
  target_include_directories(waste_kernels SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
  target_compile_definitions(waste_kernels PRIVATE WASTE_SIMDE)
  target_compile_options(waste_kernels PRIVATE -Wno-psabi)
endif()

if(PROJECT_NAME STREQUAL "waste-kernels" AND WASTE_BUILD_TESTS)
  add_subdirectory(${root}/tests/kernels tests)
endif()
