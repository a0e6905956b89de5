"""Threads, the cache of outputs, and facts about the installation."""

from typing import NamedTuple

from . import _core
from ._arguments import integer


class Info(NamedTuple):
    version: str
    isa: str
    threads: int
    backends: tuple[str, ...]

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'' if self.threads == 1 else 's'}"
        backends = ", ".join(self.backends)
        return f"restride {self.version} ({self.isa}, {threads}; back ends: {backends})"


def info() -> Info:
    """The version, the instruction set in use, the number of threads and the back ends.

    `RESTRIDE_ISA` forces a lower instruction set.
    """
    version, isa, threads, backends = _core.info()
    return Info(version, isa, threads, tuple(backends))


def set_num_threads(n: int) -> None:
    """Sets the most threads that one call uses. PyTorch's own count is not changed."""
    _core.set_num_threads(integer("set_num_threads", "n", n))


def get_num_threads() -> int:
    """The most threads that one call uses.

    The default is `RESTRIDE_NUM_THREADS`, or else OpenMP's maximum, capped by the process's
    affinity and CPU quota.
    """
    return _core.get_num_threads()


def set_cache_limit(nbytes: int) -> None:
    """Caps the cache of freed outputs, which spares large results their page faults.

    The default is 1 GiB or an eighth of memory, whichever is less.
    """
    _core.set_cache_limit(integer("set_cache_limit", "nbytes", nbytes))


def empty_cache() -> None:
    """Gives the cache of freed outputs back to the system. Live results are not touched."""
    _core.empty_cache()
