waste_test(text CONFORMANCE waste_text)
