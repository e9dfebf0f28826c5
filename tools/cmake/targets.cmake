# The settings that every target of the project shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# Contraction is off so that a result never depends on which copy of a loop the compiler chose to fuse.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
# A host project that names no build type would get an unoptimised engine.
add_compile_options($<$<CONFIG:>:-O2>)
# Before version 20, which came with Xcode 26, libc++ hides std::stop_token and std::jthread. They need no more linking.
if(APPLE)
  set(waste_standard_library_flag -fexperimental-library)
  add_compile_options(${waste_standard_library_flag})
endif()
if(WIN32)
  add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOGDI)
  # GCC cannot align Windows' stack for AVX, yet spills to it as if it had. A unity file has many sections.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move,-mbig-obj>)
  # As on the other systems, which the limits on nesting assume.
  add_link_options(LINKER:--stack,8388608)
endif()
if(WASTE_WERROR)
  add_compile_options(-Werror)
endif()
if(WASTE_SANITIZE)
  add_compile_options(-fsanitize=${WASTE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WASTE_SANITIZE})
endif()

# waste_library(NAME [dependency...]): an internal library of the .cpp files in this folder and below, less the
# folders that have a CMakeLists.txt of their own.
# Headers are included by their path from the root, or from src/.
function(waste_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  file(GLOB nested CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(list_file ${nested})
    get_filename_component(folder ${list_file} DIRECTORY)
    add_subdirectory(${folder})
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  list(REMOVE_ITEM sources main.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()
