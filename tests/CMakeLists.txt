find_package(Catch2 REQUIRED)

add_library(waste_test_main STATIC helpers/main.cpp)
target_include_directories(waste_test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(waste_test_main PUBLIC Catch2::Catch2)
target_compile_definitions(waste_test_main PUBLIC WASTE_CATCH_VERSION=${Catch2_VERSION_MAJOR}
                           WASTE_TEST_DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data")
# Test bodies are long and run once; optimising them costs far more time than it saves.
target_compile_options(waste_test_main PUBLIC -O0)

# waste_test(NAME [CONFORMANCE] [library...] [MAY_SKIP tag...]): the program test_NAME from the .cpp files in this folder.
# The cases of each MAY_SKIP tag are a test of their own, skipped if one of them calls skip(). With CONFORMANCE, so are
# those tagged [conformance], skipped without WASTE_CONFORMANCE_DIR.
function(waste_test name)
  cmake_parse_arguments(arg "CONFORMANCE" "" "MAY_SKIP" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE waste_test_main ${arg_UNPARSED_ARGUMENTS})
  if(arg_CONFORMANCE)
    list(APPEND arg_MAY_SKIP conformance)
  endif()
  set(others "")
  foreach(tag ${arg_MAY_SKIP})
    string(APPEND others "~[${tag}]")
    add_test(NAME ${name}-${tag} COMMAND test_${name} "[${tag}]")
    set_tests_properties(${name}-${tag} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
  add_test(NAME ${name} COMMAND test_${name} ${others})
endfunction()

# The other suites start programs and make links as only POSIX does. tests/windows tries the command there.
if(WIN32)
  foreach(suite io kernels pipeline engine)
    add_subdirectory(${suite})
  endforeach()
  return()
endif()

add_library(waste_test_command STATIC helpers/command.cpp)
target_link_libraries(waste_test_command PUBLIC waste_test_main)
target_compile_definitions(waste_test_command PRIVATE WASTE_PIPE_BINARY="$<TARGET_FILE:waste-pipe>")
add_dependencies(waste_test_command waste-pipe)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
