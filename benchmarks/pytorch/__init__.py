"""restride inside a PyTorch process: tensors, gradients and whole models."""
