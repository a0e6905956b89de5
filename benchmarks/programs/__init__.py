"""Whole programs, as their users write them: unfused, under `rs.fuse`, and by its peers."""
