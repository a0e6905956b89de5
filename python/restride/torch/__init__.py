"""restride under PyTorch's names and conventions."""

from ._functional import cat, pad
from ._halo import halo

__all__ = ["cat", "halo", "pad"]
