waste_library(waste_synth waste_families)
target_compile_options(waste_synth PRIVATE -O2)
