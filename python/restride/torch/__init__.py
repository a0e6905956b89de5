"""restride under PyTorch's names and conventions."""

from ._functional import cat, pad

__all__ = ["cat", "pad"]
