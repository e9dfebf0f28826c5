pkg_check_modules(HTTPLIB IMPORTED_TARGET cpp-httplib)

add_library(waste_test_checkpoints STATIC fixtures/fake_checkpoint.cpp fixtures/fake_hub.cpp fixtures/quantised.cpp)
target_link_libraries(waste_test_checkpoints PUBLIC waste_checkpoint waste_test_main Threads::Threads)
set_source_files_properties(fixtures/fake_checkpoint.cpp PROPERTIES COMPILE_OPTIONS -O1)  # it lists K3's 497,220 tensors
if(HTTPLIB_FOUND)  # otherwise it is the header alone
  target_link_libraries(waste_test_checkpoints PRIVATE PkgConfig::HTTPLIB)
endif()

waste_test(checkpoint waste_test_checkpoints)
