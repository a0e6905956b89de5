"""NumPy's dtype rules, and its spellings of the operators."""
