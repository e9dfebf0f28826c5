# The tests of src/support; tests/support is taken by the tests' own helpers.
waste_test(utilities waste_support)
