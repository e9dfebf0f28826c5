waste_test(synth waste_synth)
