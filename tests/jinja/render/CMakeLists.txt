add_executable(render-template main.cpp)
target_link_libraries(render-template PRIVATE waste_jinja)
