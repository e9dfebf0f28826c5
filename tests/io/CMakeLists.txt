if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(linux_tags direct tmpfs)
endif()
waste_test(io waste_io MAY_SKIP uring ${linux_tags})
