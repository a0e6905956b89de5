import re

import pytest


def refuses(kind, op, *words):
    """The message starts with the operator's name, and holds `words` in that order."""
    return pytest.raises(kind, match=f"(?s)^{op}: .*" + ".*".join(map(re.escape, words)))
