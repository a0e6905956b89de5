"""PyTorch's elementwise arithmetic."""

from typing import Any

from ..spellings import Meaning

SHARED: dict[str, Meaning] = {}
METHODS: dict[str, Meaning] = {}
FUNCTIONS: dict[Any, Meaning] = {}
