"""Writes a graph as source code in NumPy's words, or in those of a library like it.

Source code, because an interpreter of the graph would be timed too, and because a reader can then
check in the results what each peer ran.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from .graph import Node


class UnsupportedError(Exception):
    """The contender has no way to run the case."""


def subscript(ranges: Sequence[range], shape: Sequence[int]) -> str:
    """`[..., 2:5]` and the like, as short as a person would write it."""

    def entry(r: range, n: int) -> str:
        first, past_last = (0, n) if r.step > 0 else (n - 1, -1)
        start = "" if r.start == first else r.start
        stop = "" if r.stop == past_last else r.stop
        return f"{start}:{stop}" + ("" if r.step == 1 else f":{r.step}")

    entries = list(map(entry, ranges, shape))
    if len(entries) > 2 and set(entries[:-1]) == {":"}:
        return f"[..., {entries[-1]}]"
    while entries and entries[-1] == ":":
        entries.pop()
    return f"[{', '.join(entries)}]" if entries else ""


class NumPyDialect:
    """One method per operator gives its expression; `into` writes to a given output."""

    module = "np"

    def expression(self, node: Node) -> str:
        if node.op == "input":
            return str(node.arguments[0])
        if node.op in ("concat", "stack"):
            return self.join(node, "")
        return str(getattr(self, node.op)(self.expression(node.operands[0]), node, *node.arguments))

    def join(self, node: Node, keywords: str) -> str:
        parts = [self.expression(part) for part in node.operands]
        name = parts[0].removesuffix("[0]")
        whole_list = parts == [f"{name}[{i}]" for i in range(len(parts))]
        listed = name if whole_list else f"[{', '.join(parts)}]"
        return f"{self.module}.{self.join_name(node.op)}({listed}, {node.arguments[0]}{keywords})"

    def join_name(self, op: str) -> str:
        return "concatenate" if op == "concat" else op

    def slice(self, x: str, node: Node, *ranges: range) -> str:
        return self.window(x, ranges, node.operands[0].shape)

    def window(self, x: str, ranges: Sequence[range], shape: Sequence[int]) -> str:
        return x + subscript(ranges, shape)

    def neg(self, x: str, node: Node) -> str:
        return f"(-{x})"

    def astype(self, x: str, node: Node) -> str:
        return f"{x}.astype('{node.dtype}')"

    def reshape(self, x: str, node: Node) -> str:
        return f"{x}.reshape({node.shape})"

    def transpose(self, x: str, node: Node, axes: Sequence[int]) -> str:
        return f"{x}.transpose({axes})"

    def broadcast_to(self, x: str, node: Node) -> str:
        return f"{self.module}.broadcast_to({x}, {node.shape})"

    def pad(self, x: str, node: Node, widths: Any, mode: str) -> str:
        return f"{self.module}.pad({x}, {widths}, '{mode}')"

    def roll(self, x: str, node: Node, shifts: Sequence[int], axes: Sequence[int]) -> str:
        return f"{self.module}.roll({x}, {shifts}, {axes})"

    def tile(self, x: str, node: Node, counts: Sequence[int]) -> str:
        return f"{self.module}.tile({x}, {counts})"

    def repeat(self, x: str, node: Node, count: int, axis: int) -> str:
        return f"{self.module}.repeat({x}, {count}, {axis})"

    def assign(self, target: str, value: str) -> str:
        return f"{target}[...] = {value}"

    def into(self, root: Node) -> list[str]:
        """The ways to fill `out`: the last operator alone writes to it, or every one that can."""
        ways = ("\n".join(self._write(root, "out", dense=True, deep=d)) for d in (False, True))
        return list(dict.fromkeys(ways))

    def _write(self, node: Node, target: str, *, dense: bool, deep: bool) -> Iterator[str]:
        source = node.operands[0] if node.operands else node
        if node.op == "neg":
            yield f"{self.module}.negative({self.expression(source)}, out={target})"
        elif node.op == "reshape" and dense:
            yield from self._write(source, self.reshape(target, source), dense=True, deep=deep)
        elif node.op == "astype":
            yield from self._write(source, target, dense=dense, deep=deep)
        elif node.op in ("concat", "stack"):
            yield from (
                self._write_parts(node, target) if deep else [self.join(node, f", out={target}")]
            )
        elif deep and node.op == "transpose" and not source.is_view:
            inverse = tuple(map(node.arguments[0].index, range(node.ndim)))
            target = self.transpose(target, source, inverse)
            yield from self._write(source, target, dense=False, deep=True)
        elif deep and node.op == "roll":
            yield from self._write_roll(node, target)
        elif deep and node.op == "pad" and _borders_fit(node):
            yield from self._write_pad(node, target)
        else:
            yield self.assign(target, self.expression(node))

    def _write_parts(self, node: Node, target: str) -> Iterator[str]:
        (axis,) = node.arguments
        start = 0
        for part in node.operands:
            stop = start + (part.shape[axis] if node.op == "concat" else 1)
            entry = f"{start}:{stop}" if node.op == "concat" else start
            place = f"{target}[{':, ' * axis}{entry}]"
            yield from self._write(part, place, dense=False, deep=True)
            start = stop

    def _write_roll(self, node: Node, target: str) -> Iterator[str]:
        moves = [[(range(n), range(n))] for n in node.shape]
        for shift, axis in zip(*node.arguments, strict=True):
            n, k = node.shape[axis], shift % node.shape[axis]
            moves[axis] = [(range(k, n), range(n - k)), (range(k), range(n - k, n))]
        yield f"rolled = {self.expression(node.operands[0])}"
        for block in itertools.product(*moves):
            to, origin = zip(*block, strict=True)
            yield self.assign(
                self.window(target, to, node.shape), self.window("rolled", origin, node.shape)
            )

    def _write_pad(self, node: Node, target: str) -> Iterator[str]:
        """The interior, then the borders from it, axis by axis from the last."""
        widths, mode = node.arguments
        box = [range(b, n - a) for (b, a), n in zip(widths, node.shape, strict=True)]

        def slab(axis: int, indices: range) -> str:
            return self.window(target, [*box[:axis], indices, *box[axis + 1 :]], node.shape)

        yield from self._write(node.operands[0], slab(0, box[0]), dense=False, deep=True)
        for axis in reversed(range(node.ndim)):
            (before, after), lo, hi = widths[axis], box[axis].start, box[axis].stop
            origins = {
                "constant": (None, None),
                "edge": (range(lo, lo + 1), range(hi - 1, hi)),
                "reflect": (range(lo + before, lo, -1), range(hi - 2, hi - 2 - after, -1)),
                "symmetric": (
                    range(lo + before - 1, lo - 1, -1),
                    range(hi - 1, hi - 1 - after, -1),
                ),
                "wrap": (range(hi - before, hi), range(lo, lo + after)),
            }[mode]
            for border, origin in zip((range(lo), range(hi, hi + after)), origins, strict=True):
                if border:
                    yield self.assign(slab(axis, border), slab(axis, origin) if origin else "0")
            box[axis] = range(node.shape[axis])


def _borders_fit(pad: Node) -> bool:
    return all(max(w) < n for w, n in zip(pad.arguments[0], pad.operands[0].shape, strict=True))


class TorchDialect(NumPyDialect):
    module = "torch"

    def join_name(self, op: str) -> str:
        return "cat" if op == "concat" else op

    def window(self, x: str, ranges: Sequence[range], shape: Sequence[int]) -> str:
        flipped = [axis for axis, r in enumerate(ranges) if r.step < 0]
        forward = [r if r.step > 0 else range(r[-1], r[0] + 1, -r.step) for r in ranges]
        return x + subscript(forward, shape) + (f".flip({flipped})" if flipped else "")

    def astype(self, x: str, node: Node) -> str:
        return f"{x}.to(torch.{node.dtype}, memory_format=torch.contiguous_format)"

    def transpose(self, x: str, node: Node, axes: Sequence[int]) -> str:
        return f"{x}.permute({axes})"

    def repeat(self, x: str, node: Node, count: int, axis: int) -> str:
        return f"{x}.repeat_interleave({count}, {axis})"

    def assign(self, target: str, value: str) -> str:
        return f"{target}.zero_()" if value == "0" else f"{target}.copy_({value})"

    def pad(self, x: str, node: Node, widths: Any, mode: str) -> str:
        padded = [axis for axis, width in enumerate(widths) if any(width)]
        if mode == "constant":
            flat = [w for width in reversed(widths[padded[0] :]) for w in width]
            return f"torch.nn.functional.pad({x}, {flat})"
        if mode == "symmetric":
            raise UnsupportedError("no symmetric mode")

        # The copying modes pad the last axes alone, and need one or two axes in front of those.
        others = [axis for axis in range(node.ndim) if axis not in padded]
        order = (*others, *padded)
        moved = order != tuple(range(node.ndim))
        x = self.transpose(x, node, order) if moved else x
        flat = [w for axis in reversed(padded) for w in widths[axis]]
        name = {"edge": "replicate", "reflect": "reflect", "wrap": "circular"}[mode]
        if len(others) in (1, 2):
            x = f"torch.nn.functional.pad({x}, {flat}, '{name}')"
        else:
            batch = (-1, *(node.operands[0].shape[axis] for axis in padded))
            x = f"torch.nn.functional.pad({x}.reshape({batch}), {flat}, '{name}')"
            x += f".reshape({tuple(node.shape[axis] for axis in order)})"
        return self.transpose(x, node, tuple(map(order.index, range(node.ndim)))) if moved else x
