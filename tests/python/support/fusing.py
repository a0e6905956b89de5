"""Fused functions whose recording a test can rely on."""

import restride as rs


def recorded(function):
    """`rs.fuse`, but it records every call, even those on arrays too small to gain anything."""
    fused = rs.fuse(function)
    fused._record_always()
    return fused


def counts(function, *args):
    """Runs the function fused. Returns its passes and its hand-overs."""
    explanation = rs.fuse(function).explain(*args)
    return explanation.passes, explanation.hand_overs
