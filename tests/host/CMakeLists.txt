waste_test(host waste_host waste_synth)
