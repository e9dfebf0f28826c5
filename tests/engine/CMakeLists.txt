waste_test(engine CONFORMANCE waste_engine waste_synth)
