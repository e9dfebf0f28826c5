waste_library(waste_convert waste_chat waste_checkpoint waste_container waste_encoder waste_image waste_model)
target_link_libraries(waste_convert PRIVATE TBB::tbb Threads::Threads)
