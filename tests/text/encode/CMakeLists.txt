add_executable(encode-text main.cpp)
target_link_libraries(encode-text PRIVATE waste_text)
