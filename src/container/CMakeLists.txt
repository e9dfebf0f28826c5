waste_library(waste_container waste_support waste_kernels)
# Records are scanned as they arrive from disk, by loops that the compiler must vectorise.
set_source_files_properties(record.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_UNITY_BUILD_INCLUSION ON)
