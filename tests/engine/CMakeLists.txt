waste_test(engine CONFORMANCE waste_api waste_synth)
