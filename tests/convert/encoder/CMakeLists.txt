waste_test(encoder waste_encoder)
