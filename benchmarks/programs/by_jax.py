"""The programs under `jax.jit`. Their arrays are JAX's already, and are replaced, not written."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import plain
from .plain import Array

jax.config.update("jax_enable_x64", True)


def heat(u: Array, rate: float) -> list[Array]:
    change = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    return [u.at[1:-1, 1:-1].add(rate * change)]


def fdtd(ez: Array, hx: Array, hy: Array, c: float) -> list[Array]:
    hx = hx.at[:, :-1].add(-c * (ez[:, 1:] - ez[:, :-1]))
    hy = hy.at[:-1].add(c * (ez[1:] - ez[:-1]))
    return [ez.at[1:, 1:].add(c * ((hy[1:, 1:] - hy[:-1, 1:]) - (hx[1:, 1:] - hx[1:, :-1]))), hx, hy]


def prepare(name: str, arguments: list[Any]) -> Callable[[], Any]:
    vars(plain)["np"] = jnp  # This process runs no other contender.
    fixed = [i for i, x in enumerate(arguments) if isinstance(x, (tuple, int))]
    state = [jnp.asarray(x) if isinstance(x, np.ndarray) else x for x in arguments]
    replaced = range(len(arguments) - 1) if name in globals() else ()
    step = jax.jit(
        globals().get(name, getattr(plain, name)), static_argnums=fixed, donate_argnums=replaced
    )

    def call() -> Any:
        results = jax.block_until_ready(step(*state))
        state[: len(replaced)] = results if replaced else []
        return results

    return call
