"""PyTorch's dtype rules, its spellings of the operators, and autograd."""
