import os

from hypothesis import settings

# A reused output is filled with junk, or an old right answer could hide an unwritten gap.
os.environ["RESTRIDE_POISON"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150)
settings.load_profile("seeded")
