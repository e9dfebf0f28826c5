find_package(CURL REQUIRED)
waste_library(waste_checkpoint waste_support)
target_link_libraries(waste_checkpoint PRIVATE CURL::libcurl Threads::Threads)
