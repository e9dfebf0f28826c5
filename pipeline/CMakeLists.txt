waste_library(waste_pipeline waste_io waste_kernels TBB::tbb)
