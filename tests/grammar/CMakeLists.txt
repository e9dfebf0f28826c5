waste_test(grammar waste_grammar)
