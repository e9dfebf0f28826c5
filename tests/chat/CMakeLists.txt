waste_test(chat waste_families)
