waste_test(convert CONFORMANCE waste_convert waste_test_checkpoints TBB::tbb)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_subdirectory(faults)
endif()
if(TARGET waste-pipe)
  add_subdirectory(commands)
endif()
