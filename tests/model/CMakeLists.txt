waste_test(model waste_model)
