"""Works out which cells of a sharded grid travel between which ranks. It moves no data.

A rank's *window* is its block with the ghost cells. The cells of the grid that a window shows form,
on each axis, one *stretch*, which may wrap around. The rank gathers the product of its stretches
from their owners, each cell once, and an ordinary pad of that gives the window. Everything is found
axis by axis, so the work does not grow with the number of ranks that share no cells with this one.
"""

import bisect
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

Coordinate = tuple[int, ...]  # of a rank in the device mesh
Box = tuple[slice, ...]  # of cells in one rank's block


class Run(NamedTuple):
    """Neighbouring cells of one part of an axis, counted from that part's first."""

    part: int
    cells: slice


class Axis:
    """One axis of the grid, cut into parts as DTensor cuts it."""

    def __init__(self, extent: int, cuts: Sequence[int], width: tuple[int, int], mode: str) -> None:
        """`cuts` are the sizes of the mesh dimensions that shard this axis, one within another."""
        self.extent = extent
        self.before, self.after = width
        self.mode = mode
        self.bounds = [0, extent]
        for count in cuts:
            self.bounds = [
                min(low + index * -((low - high) // count), high)
                for low, high in itertools.pairwise(self.bounds)
                for index in range(count)
            ] + [extent]

    def block(self, part: int) -> range:
        return range(self.bounds[part], self.bounds[part + 1])

    def window(self, part: int) -> range:
        return range(self.bounds[part] - self.before, self.bounds[part + 1] + self.after)

    def stretch(self, part: int) -> range:
        """In wrap mode, positions count modulo the extent."""
        block, window, extent = self.block(part), self.window(part), self.extent
        if not window:
            return window
        if self.mode == "wrap":
            start = max(window.start, block.stop - extent)
            return range(start, min(window.stop, start + extent))
        start, stop = window.start, window.stop
        if self.mode != "constant":
            # How deep into the grid the ghost cells past each of its ends reach.
            if window.start < 0:
                stop = max(stop, self._depth(-window.start))
            if window.stop > extent:
                start = min(start, extent - self._depth(window.stop - extent))
        return range(max(start, 0), min(stop, extent))

    def _depth(self, ghost_cells: int) -> int:
        return {"edge": 1, "symmetric": ghost_cells, "reflect": ghost_cells + 1}[self.mode]

    def runs(self, part: int) -> Iterator[Run]:
        """The stretch of `part`, cut where its owner changes."""
        stretch = self.stretch(part)
        position = stretch.start
        while position < stretch.stop:
            cell = position % self.extent
            owner = bisect.bisect_right(self.bounds, cell) - 1
            block = self.block(owner)
            length = min(block.stop - cell, stretch.stop - position)
            yield Run(owner, slice(cell - block.start, cell - block.start + length))
            position += length

    def readers(self, owner: int) -> dict[int, list[slice]]:
        """For each part that needs cells of `owner`: those cells, in the order of its runs."""
        block, reach = self.block(owner), max(self.before, self.after) + 1
        nearby: set[int] = set()
        for turn in (-self.extent, 0, self.extent):
            first = bisect.bisect_left(self.bounds, block.start + turn - reach) - 1
            end = bisect.bisect_right(self.bounds, block.stop + turn + reach)
            nearby.update(range(max(first, 0), min(end, len(self.bounds) - 1)))
        needs = {
            p: [run.cells for run in self.runs(p) if run.part == owner] for p in sorted(nearby)
        }
        return {part: cells for part, cells in needs.items() if cells}


class Message(NamedTuple):
    peer: Coordinate
    cells: slice  # of the buffer that holds all the messages of one direction


class Tile(NamedTuple):
    """A box of the gathered cells."""

    shape: tuple[int, ...]
    source: Box | slice  # a box of this rank's block, or cells of the received buffer


class Exchange(NamedTuple):
    """One rank's share of a halo exchange."""

    mode: str
    block_shape: tuple[int, ...]
    ghost_widths: tuple[tuple[int, int], ...]
    interior: Box  # where the block lies in the window

    sent_boxes: list[Box]  # flattened and joined, they are the buffer to send
    sends: list[Message]
    receives: list[Message]

    tiles: list[Tile]  # in C order
    tile_counts: tuple[int, ...]  # on each axis
    gathered_shape: tuple[int, ...]
    widths: list[tuple[int, int]]  # of the pad from the gathered cells to the window


def cell_count(messages: Sequence[Message]) -> int:
    return messages[-1].cells.stop if messages else 0


def _shape(box: Box) -> tuple[int, ...]:
    return tuple(cells.stop - cells.start for cells in box)


def _laid_end_to_end(groups: Iterable[Iterable[Box]]) -> Iterator[slice]:
    end = 0
    for boxes in groups:
        start, end = end, end + sum(math.prod(_shape(box)) for box in boxes)
        yield slice(start, end)


@functools.lru_cache(maxsize=256)
def plan_exchange(
    shape: tuple[int, ...],
    widths: tuple[tuple[int, int], ...],
    mode: str,
    mesh_shape: tuple[int, ...],
    sharded_axes: tuple[int | None, ...],
    coordinate: Coordinate,
) -> Exchange:
    """`sharded_axes` has the axis that each mesh dimension cuts, or None where it replicates."""
    cutters = [[d for d, cut in enumerate(sharded_axes) if cut == a] for a in range(len(shape))]
    axes = [
        Axis(extent, [mesh_shape[d] for d in dims], width, mode)
        for extent, dims, width in zip(shape, cutters, widths, strict=True)
    ]
    mine = tuple(
        functools.reduce(lambda part, d: part * mesh_shape[d] + coordinate[d], dims, 0)
        for dims in cutters
    )

    def holder(parts: Sequence[int]) -> Coordinate:
        """Of the replicas of a block, the one that this rank talks to."""
        place = list(coordinate)
        for part, dims in zip(parts, cutters, strict=True):
            for d in reversed(dims):
                part, place[d] = divmod(part, mesh_shape[d])
        return tuple(place)

    # Both ends list the boxes of a message in the same order: that of the receiver's tiles.
    readers = [axis.readers(part) for axis, part in zip(axes, mine, strict=True)]
    outgoing = {
        parts: list(itertools.product(*(r[p] for r, p in zip(readers, parts, strict=True))))
        for parts in itertools.product(*readers)
        if parts != mine
    }

    runs = [list(axis.runs(part)) for axis, part in zip(axes, mine, strict=True)]
    tiles: list[Tile] = []
    incoming: dict[tuple[int, ...], dict[int, Box]] = {}
    for index, corner in enumerate(itertools.product(*runs)):
        parts, box = tuple(run.part for run in corner), tuple(run.cells for run in corner)
        tiles.append(Tile(_shape(box), box))
        if parts != mine:
            incoming.setdefault(parts, {})[index] = box
    received = [item for boxes in incoming.values() for item in boxes.items()]
    places = _laid_end_to_end([box] for _, box in received)
    for (index, box), cells in zip(received, places, strict=True):
        tiles[index] = Tile(_shape(box), cells)

    def messages(boxes: Mapping[tuple[int, ...], Iterable[Box]]) -> list[Message]:
        return list(map(Message, map(holder, boxes), _laid_end_to_end(boxes.values())))

    blocks, windows, stretches = (
        list(map(method, axes, mine)) for method in (Axis.block, Axis.window, Axis.stretch)
    )
    return Exchange(
        mode=mode,
        block_shape=tuple(map(len, blocks)),
        ghost_widths=widths,
        interior=tuple(slice(w[0], w[0] + len(b)) for w, b in zip(widths, blocks, strict=True)),
        sent_boxes=[box for boxes in outgoing.values() for box in boxes],
        sends=messages(outgoing),
        receives=messages({parts: boxes.values() for parts, boxes in incoming.items()}),
        tiles=tiles,
        tile_counts=tuple(map(len, runs)),
        gathered_shape=tuple(map(len, stretches)),
        widths=[
            (s.start - w.start, w.stop - s.stop) for s, w in zip(stretches, windows, strict=True)
        ],
    )
