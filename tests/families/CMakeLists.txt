waste_test(families CONFORMANCE waste_api waste_synth)
