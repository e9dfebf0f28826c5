# A program of its own, because it replaces operator new.
waste_test(allocation waste_api waste_synth)
