waste_library(waste_synth waste_model waste_text)
target_compile_options(waste_synth PRIVATE -O2)
