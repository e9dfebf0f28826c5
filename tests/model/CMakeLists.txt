waste_test(model waste_model waste_synth)
