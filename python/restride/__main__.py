"""`python -m restride` says what this installation runs on."""

from . import info

print(info())
