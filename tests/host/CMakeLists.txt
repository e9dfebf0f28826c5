waste_test(host waste_engine waste_synth)
