waste_library(waste_chat waste_text)
