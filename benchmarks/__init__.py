"""restride against the copy limit and its peers. docs/benchmark.md describes the method."""
