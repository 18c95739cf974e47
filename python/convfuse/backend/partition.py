"""Finds the runs of nodes that become specs."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from .chains import find_chains, step_of_chain
from .nodes import (
    Unsupported,
    example,
    isolate_in_place_ops,
    may_change_state,
    op_name,
    reshapes_in_place,
    storages,
    writes_in_place,
)
from .region import Kind, Region, is_conv, parameters_read, statistics_updated, values_read
from .rules import RULES, Step, step_of

_MOST_NODES = 200  # a longer run ends before its next conv
# Autocast runs these in float32 because their results can overflow float16.
_GROWING = ("exp", "pow", "expr", "mul", "div", "rsqrt", "sum")
_OTHER_DTYPE = "its dtype differs from the conv's"


def partition(graph: fx.Graph, inputs: Sequence[Any]) -> tuple[list[Region], dict[fx.Node, str]]:
    """The regions in the graph's order, and for each other call the reason why it is in none."""
    calls = [node for node in graph.nodes if node.op.startswith("call")]
    if any(getattr(tensor, "_dynamo_dynamic_indices", None) for tensor in inputs):
        return [], dict.fromkeys(calls, "a size is marked dynamic")
    if any(map(reshapes_in_place, calls)):
        return [], dict.fromkeys(calls, "the graph reshapes a tensor in place")

    _drop_unused_indices(graph)
    finder = _Finder(graph)
    fused = {
        node for region in finder.regions for node in region.span if node in region.steps or node not in region.kept
    }
    left = (node for node in graph.nodes if node.op.startswith("call") and node not in fused)
    return finder.regions, {node: finder.reasons.get(node) or _why_left(node) for node in left}


def _why_left(node: fx.Node) -> str:
    return "there is no conv to fuse it with" if op_name(node) in RULES else "convfuse has no such op"


def _drop_unused_indices(graph: fx.Graph) -> None:
    """Turns `max(x, dim)[0]` into `amax(x, dim)`, which differs only in its gradient."""
    for node in list(graph.nodes):
        if op_name(node) not in ("max", "min") or not isinstance(pair := example(node), tuple) or pair[0].requires_grad:
            continue
        picks = [user for user in node.users if user.target in (operator.getitem, getattr)]
        if len(picks) == len(node.users) and all(pick.args[1] in (0, "values") or not pick.users for pick in picks):
            node.target, node.op = getattr(torch, f"a{op_name(node)}"), "call_function"
            node.meta["example_value"] = pair[0]
            for pick in picks:
                pick.replace_all_uses_with(node)
                graph.erase_node(pick)


class _Finder:
    """A region runs where its last node stood, so it ends at the first other node that must come after it."""

    def __init__(self, graph: fx.Graph) -> None:
        self.regions: list[Region] = []
        self.reasons: dict[fx.Node, str] = {}
        self._isolated = isolate_in_place_ops(graph, RULES)
        self._candidates: dict[fx.Node, tuple[Kind, Step]] = {}
        # A chain's last node stands for all of it, and the others only come along.
        calls = [node for node in graph.nodes if node.op.startswith("call")]
        self._chains = {node: chain for chain in find_chains(calls) for node in chain}
        self._open: dict[fx.Node, Step] = {}
        self._touched: set[int] = set()
        self._updated: set[int] = set()

        for node in graph.nodes:
            if op_name(node).startswith("conv") and isinstance(result := example(node), torch.Tensor):
                self._spread(node, Kind(result.device, result.dtype, result.dim()))
        for node in graph.nodes:
            if self._comes_along(node):
                continue
            joined = node in self._candidates and self._join(node, *self._candidates[node])
            if not joined and (may_change_state(node) or storages(self._operands(node)) & self._touched):
                self._close()

    def _members(self, node: fx.Node) -> list[fx.Node]:
        """Its chain, or the node alone."""
        return self._chains.get(node, [node])

    def _comes_along(self, node: fx.Node) -> bool:
        last = self._members(node)[-1]
        return node is not last and last in self._candidates

    def _operands(self, node: fx.Node) -> list[fx.Node]:
        return [operand for member in self._members(node) for operand in member.all_input_nodes]

    def _spread(self, conv: fx.Node, kind: Kind) -> None:
        """Makes candidates of the nodes that a conv reaches through others that could be fused, either way."""
        pending = [conv]
        while pending:
            node = self._members(pending.pop())[-1]
            if node in self._candidates or node in self.reasons or not node.op.startswith("call"):
                continue
            if node is not conv and op_name(node).startswith("conv"):
                continue
            try:
                step = self._checked_step(node, kind)
            except Unsupported as reason:
                self.reasons |= dict.fromkeys(self._members(node), str(reason))
                continue
            self._candidates[node] = kind, step
            pending += [*node.users, *(value for value in values_read(step) if example(value).dim() == kind.rank)]

    def _checked_step(self, node: fx.Node, kind: Kind) -> Step:
        step = step_of_chain(self._chains[node]) if node in self._chains else step_of(node)
        tensors = [value for value in map(example, [node, *self._operands(node)]) if isinstance(value, torch.Tensor)]
        if kind.device.type not in ("cuda", "cpu") or any(tensor.device != kind.device for tensor in tensors):
            raise Unsupported("a tensor is on another device")
        if writes_in_place(node) and node not in self._isolated:
            raise Unsupported("it writes to memory that is visible elsewhere")
        widened = example(node).dtype == torch.float32 and not any(op.kind in _GROWING for op in step.ops)
        if example(node).dtype != kind.dtype and not widened:
            raise Unsupported(_OTHER_DTYPE)
        for op in step.ops:
            for name, source in op.parameters.items():
                if name.startswith("running") and isinstance(source, fx.Node) and example(source).dtype != kind.dtype:
                    raise Unsupported("its running statistics have another dtype than the conv")
        Region(kind, {node: step}, [node], [node], set())
        return step

    def _join(self, node: fx.Node, kind: Kind, step: Step) -> bool:
        values = values_read(step)
        touched = storages([node, *self._operands(node)])
        updated = storages(source for source in statistics_updated(step) if isinstance(source, fx.Node))
        if self._open and (
            kind != self._kind()
            or any(parameter in self._open for parameter in parameters_read(step))
            or touched & self._updated
            or updated & self._touched
            or (is_conv(step) and len(self._open) >= _MOST_NODES)
        ):
            self._close()
        converts_input = is_conv(step) and node not in self._chains
        if not converts_input and any(v not in self._open and example(v).dtype != kind.dtype for v in values):
            self.reasons[node] = _OTHER_DTYPE
            return False
        self._open |= dict.fromkeys(self._members(node), Step(step.x)) | {node: step}
        self._touched |= touched
        self._updated |= updated
        return True

    def _kind(self) -> Kind:
        return self._candidates[next(reversed(self._open))][0]

    def _drop_stored_prologue(self) -> None:
        """A value before the first conv that is stored anyway is better fused with what PyTorch does before it."""
        prologue: list[fx.Node] = []
        for node, step in list(self._open.items()):
            if is_conv(step) or (not self._comes_along(node) and example(node).dtype != self._kind().dtype):
                return
            prologue.append(node)
            if any(user not in self._open for user in node.users):
                while prologue:
                    del self._open[prologue.pop()]

    def _close(self) -> None:
        """A value that is needed outside but cannot be an output is computed there again, from earlier ones."""
        self._drop_stored_prologue()
        outputs: list[fx.Node] = []
        live: set[fx.Node] = set()
        outside: set[fx.Node] = set()
        for node, step in reversed(self._open.items()):
            if any(user not in self._open or user in outside for user in node.users):
                is_view = self._comes_along(node) or (
                    not writes_in_place(node) and storages([node]) & storages([step.x])
                )
                if is_view or example(node).dtype != self._kind().dtype:
                    outside.add(node)
                    self.reasons[node] = "PyTorch needs it as a view" if is_view else _OTHER_DTYPE
                else:
                    outputs.insert(0, node)
            if node in live or node in outputs or statistics_updated(step):
                live |= {node, *values_read(step)}

        steps = {node: step for node, step in self._open.items() if node in live}
        if outputs and any(map(is_conv, steps.values())):
            try:
                self.regions.append(Region(self._kind(), steps, outputs, list(self._open), outside))
            except Unsupported as reason:
                self.reasons |= dict.fromkeys(steps, str(reason))
        self._open, self._touched, self._updated = {}, set(), set()
