"""`make bench-changing`: calls whose indices, lengths or shapes are new each time."""
