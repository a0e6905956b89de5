"""Lazy arrays, on which a fused function runs.

The extension records and evaluates. This package tells it what each call of NumPy and PyTorch
means. A *spelling* names one such call, says what the library may do to its arrays, and has a rule
if restride can run it. A rule raises `NotImplementedError`, or any other exception, for a call that
it leaves to the library.
"""
