waste_test(convert CONFORMANCE waste_convert waste_test_checkpoints TBB::tbb MAY_SKIP tmpfs)
