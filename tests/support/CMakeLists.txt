waste_test(support waste_support)
