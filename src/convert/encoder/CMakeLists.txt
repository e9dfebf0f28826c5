find_package(Eigen3 REQUIRED NO_MODULE)
waste_library(waste_encoder waste_support waste_kernels TBB::tbb)
target_link_libraries(waste_encoder PRIVATE Eigen3::Eigen)
# Otherwise the order of Eigen's sums, and so a container's bytes, would follow the sizes of the processor's caches.
set_source_files_properties(metric.cpp PROPERTIES COMPILE_DEFINITIONS EIGEN_NO_CPUID SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(waste_encoder PRIVATE -O2)

# Each compiles the same template for another instruction set, so they cannot share a unity file.
set_source_files_properties(avx2.cpp avx512.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT WASTE_SIMDE)
  target_compile_definitions(waste_encoder PRIVATE WASTE_ENCODER_X86)
endif()
