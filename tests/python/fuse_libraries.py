"""Functions of other libraries, fused unchanged, against themselves. `make test-libraries` runs it.

It compares results, the final contents of the arguments, and gradients. It also counts the calls
that restride runs without a hand-over.
"""

import argparse
import ast
import collections
import copy
import importlib
import random
import re
import sys
import traceback
import warnings

import numpy as np
import pytest
import torch
from support import arrays, tensors
from support.fusing import recorded
from support.library_calls import CALLS, NEED_TRUE_ARRAYS


def _seed(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def _prepare(module, text, requires_grad):
    """The function of a call, its arguments and its keywords."""
    scope = {
        name: getattr(module, name) for name in re.findall(r"\w+", text) if name in dir(module)
    }
    scope |= {
        "torch": torch,
        "t": lambda *shape: torch.rand(shape, requires_grad=requires_grad),
        "a": lambda *shape: np.random.random(shape),
        "image": lambda *shape: torch.randint(256, shape, dtype=torch.uint8),
        "pixels": lambda *shape: np.random.randint(256, size=shape, dtype=np.uint8),
    }

    def value(node):
        return eval(ast.unparse(node), scope)

    call = ast.parse(text, mode="eval").body
    keywords = {keyword.arg: value(keyword.value) for keyword in call.keywords}
    return value(call.func), [value(argument) for argument in call.args], keywords


def _leaves(value):
    if isinstance(value, (list, tuple, dict)):
        yield type(value), len(value)
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value.toarray() if hasattr(value, "toarray") else value


def _outcome(function, args, keywords, seed):
    """All that is to be equal bit for bit, and the gradients."""
    args = copy.deepcopy(args)
    _seed(seed)
    results = list(_leaves(function(*args, **keywords)))
    draws = random.random(), np.random.random(), torch.rand(1)
    losses = [
        (y * torch.rand(y.shape)).sum() for y in results if getattr(y, "requires_grad", False)
    ]
    if losses:
        sum(losses).backward()
    gradients = [x.grad for x in _leaves(args) if torch.is_tensor(x)]
    return [*results, *_leaves(args), *draws], gradients


def _assert_same(actual, expected):
    assert type(actual) is type(expected), f"{type(actual)}, not {type(expected)}"
    if torch.is_tensor(expected):
        assert actual.requires_grad == expected.requires_grad
        tensors.assert_same(*(x.as_subclass(torch.Tensor) for x in (actual, expected)))
    elif isinstance(expected, (np.ndarray, np.generic)):
        arrays.assert_same(np.asarray(actual), expected)
    else:
        assert actual == expected, f"{actual!r}, not {expected!r}"


def check(module, text):
    """Returns the explanation of a call with no gradients."""
    for requires_grad in True, False:
        _seed(0)
        function, args, keywords = _prepare(module, text, requires_grad)
        fused = recorded(function)
        for seed in range(3):
            actual, gradients = _outcome(fused, args, keywords, seed)
            expected, wanted = _outcome(function, args, keywords, seed)
            for own, other in zip(actual, expected, strict=True):
                _assert_same(own, other)
            torch.testing.assert_close(gradients, wanted)  # The order of their sums may differ.
    return fused.explain(*args, **keywords)


def check_advice(module, text):
    function, args, keywords = _prepare(module, text, False)
    with pytest.raises(TypeError, match=r"Pass x.__array__\(\)"):
        recorded(function)(*args, **keywords)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the calls whose full names hold this text")
    parser.add_argument("--explain", action="store_true", help="print what became of each call")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    calls, same, whole, refused = (collections.Counter() for _ in range(4))
    for name, texts in CALLS.items():
        library = name.partition(".")[0]
        for text in re.split(r"\s*[;\n]\s*", texts.strip()):
            if options.only not in f"{name}.{text}":
                continue
            calls[library] += 1
            try:
                if f"{name}.{text}".startswith(NEED_TRUE_ARRAYS):
                    check_advice(importlib.import_module(name), text)
                    refused[library] += 1
                    continue
                explanation = check(importlib.import_module(name), text)
            except Exception:
                print(f"FAILED: {name}.{text}\n{traceback.format_exc()}")
                continue
            same[library] += 1
            whole[library] += explanation.was_recorded and explanation.hand_overs == 0
            if options.explain:
                print(f"{name}.{explanation}")

    columns = calls, same, whole, refused
    print("| Library | Functions | Same as unfused | With no hand-over | Demand a true array |")
    print("| --- |" + " ---: |" * len(columns))
    for library in calls:
        print(f"| {library} |", " | ".join(str(column[library]) for column in columns), "|")
    print("| All |", " | ".join(str(column.total()) for column in columns), "|")
    return not calls or same.total() + refused.total() < calls.total()


if __name__ == "__main__":
    sys.exit(main())
