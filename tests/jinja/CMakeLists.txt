waste_test(jinja CONFORMANCE waste_jinja)
