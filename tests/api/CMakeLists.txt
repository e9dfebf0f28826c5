waste_test(api waste_api waste_synth)
