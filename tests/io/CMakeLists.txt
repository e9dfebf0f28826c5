waste_test(io waste_io MAY_SKIP uring direct tmpfs)
