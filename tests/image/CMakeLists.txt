waste_test(image CONFORMANCE waste_image)
