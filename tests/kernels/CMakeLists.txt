waste_test(kernels waste_kernels)
