add_executable(replay_nvme replay_nvme.cpp)
target_link_libraries(replay_nvme PRIVATE waste_pipeline nlohmann_json::nlohmann_json)

add_executable(kernel_calls kernel_calls.cpp)
target_link_libraries(kernel_calls PRIVATE waste_kernels)
