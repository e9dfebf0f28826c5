# Also a project of its own, against an installed waste-pipe.
cmake_minimum_required(VERSION 3.22)
project(waste-pipe-examples LANGUAGES C CXX)
if(NOT TARGET waste::pipe)
  find_package(waste-pipe REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${name} PRIVATE waste::pipe)
endforeach()
