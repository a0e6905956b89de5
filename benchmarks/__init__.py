"""restride against the copy limit and five peers. docs/benchmark.md describes the method."""
