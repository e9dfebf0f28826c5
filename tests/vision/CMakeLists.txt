waste_test(vision CONFORMANCE waste_vision)
