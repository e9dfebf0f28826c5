waste_test(image waste_image)
