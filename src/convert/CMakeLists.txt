waste_library(waste_convert waste_checkpoint waste_container waste_encoder waste_families)
target_link_libraries(waste_convert PRIVATE TBB::tbb Threads::Threads)
