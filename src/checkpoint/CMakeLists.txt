find_package(CURL 7.85 REQUIRED)
waste_library(waste_checkpoint waste_support)
target_link_libraries(waste_checkpoint PRIVATE CURL::libcurl Threads::Threads)
