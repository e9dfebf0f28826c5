waste_library(waste_encoder waste_support waste_kernels TBB::tbb)
target_compile_options(waste_encoder PRIVATE -O2)

# Each compiles the same template for another instruction set, so they cannot share a unity file.
set_source_files_properties(search_avx2.cpp search_avx512.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT WASTE_SIMDE)
  target_compile_definitions(waste_encoder PRIVATE WASTE_ENCODER_X86)
endif()
