"""The public operators, one file for each family. Its `__all__` names those that it exports.

An operator has two parts. Its *rule*, named with a participle such as `flipped`, describes the
result on placeholders, and also serves NumPy's and PyTorch's spellings in a fused function. Its
public function hands the arguments to an `Operator`, which finds the plan without running any
Python, and calls the rule only for a call that it has not seen.
"""
