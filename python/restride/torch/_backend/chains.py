"""Finds the chains of a graph.

A chain ends in a node that copies, its root, and grows backwards over the moves that nothing else
uses. So views after the last copy stay views, and no value that anyone else sees is replaced, but
for the root's, which is a new tensor either way.
"""

from typing import NamedTuple

from torch.fx import Graph, Node

from . import nodes
from .fusion import can_fuse


class Chain(NamedTuple):
    nodes: list[Node]

    @property
    def root(self) -> Node:
        return self.nodes[-1]

    def inputs(self) -> list[Node]:
        members = set(self.nodes)
        read = (operand for node in self.nodes for operand in node.all_input_nodes)
        return [operand for operand in dict.fromkeys(read) if operand not in members]


def find_chains(graph: Graph) -> list[Chain]:
    """In the order of their roots. Moves whose results nobody uses are erased on the way."""
    moves = _moves(graph)
    for node in reversed(graph.nodes):
        if node in moves and not node.users:
            graph.erase_node(node)

    chains = []
    for run in _runs(graph, moves):
        positions = {node: position for position, node in enumerate(run)}
        for root in reversed(run):
            if root not in positions or not nodes.copies(root):
                continue
            members = _grow(root, positions)
            # PyTorch runs a lone cast or sum at the speed of memory too.
            is_idle = len(members) == 1 and nodes.is_elementwise(root)
            if not is_idle:
                chains.append(Chain(sorted(members, key=positions.pop)))
    order = {node: position for position, node in enumerate(graph.nodes)}
    return sorted(chains, key=lambda chain: order[chain.root])


def _moves(graph: Graph) -> set[Node]:
    moves: set[Node] = set()
    for node in graph.nodes:
        if not nodes.is_spelled(node):
            continue
        if nodes.picks_from_tuple(node):
            is_move = node.all_input_nodes[0] in moves
        else:
            is_move = can_fuse(node)
        if is_move:
            moves.add(node)
    return moves


def _runs(graph: Graph, moves: set[Node]) -> list[list[Node]]:
    """The moves, cut wherever a node might write. A chain reads all its inputs at its root."""
    runs: list[list[Node]] = [[]]
    for node in graph.nodes:
        if node in moves:
            runs[-1].append(node)
        elif not nodes.is_harmless(node):
            runs.append([])
    return runs


def _grow(root: Node, candidates: dict[Node, int]) -> set[Node]:
    members, pending = {root}, [root]
    while pending:
        for operand in pending.pop().all_input_nodes:
            if operand in candidates and operand not in members and members >= operand.users.keys():
                members.add(operand)
                pending.append(operand)
    # A part of a split that stays outside is an input, rather than the tuple that holds it.
    return {
        node
        for node in members
        if not nodes.picks_from_tuple(node) or node.all_input_nodes[0] in members
    }
