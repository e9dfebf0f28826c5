waste_test(io waste_io)
