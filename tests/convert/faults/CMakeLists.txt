# Only GNU linkers have --wrap.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
waste_test(convert_faults waste_convert waste_test_checkpoints)
foreach(call write pwrite fsync rename unlink link symlink rmdir statvfs)
  target_link_options(test_convert_faults PRIVATE -Wl,--wrap=${call})
endforeach()
