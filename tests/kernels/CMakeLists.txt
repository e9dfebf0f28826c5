if(COMMAND waste_test)
  waste_test(kernels waste_kernels MAY_SKIP isas)
  return()
endif()

# kernels/ as a project of its own; tools/ci/check-kernels runs the program under an emulator.
find_package(Catch2 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_kernels ${sources} ../helpers/main.cpp)
set_source_files_properties(../helpers/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(test_kernels PRIVATE WASTE_CATCH_VERSION=${Catch2_VERSION_MAJOR}
                             WASTE_TEST_DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/../data")
target_link_libraries(test_kernels PRIVATE waste_kernels Catch2::Catch2)
