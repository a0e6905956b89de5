"""Random programs, which must do the same fused and unfused. fuzz_programs.py runs them."""
