"""What the nodes of a Dynamo graph do, and which memory they touch."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import fx
from torch.utils._pytree import tree_leaves

_NAMESPACES = (F, torch, operator, torch._C._nn)
REORDERING = ("permute", "transpose", "movedim")
_AUGMENTED = {"iadd": "add", "isub": "sub", "imul": "mul", "itruediv": "truediv", "ipow": "pow"}


class Unsupported(Exception):
    """The message says why a node stays with PyTorch."""


def example(node: fx.Node) -> Any:
    """The node's value as Dynamo saw it: for a tensor, one without data."""
    return node.meta.get("example_value")


def shape(node: fx.Node) -> list[int]:
    """Reading a dynamic size pins it, so that Dynamo compiles again for another."""
    return [int(size) for size in example(node).shape]


def spelling(node: fx.Node) -> str:
    """The name of a method, or of one of PyTorch's functions; empty for anything else."""
    if node.op == "call_method":
        return str(node.target)
    name = getattr(node.target, "__name__", "")
    known = node.op == "call_function" and any(getattr(space, name, None) is node.target for space in _NAMESPACES)
    return name if known else ""


def op_name(node: fx.Node) -> str:
    """The same for all spellings of an op, whether in place or not."""
    return _AUGMENTED.get(spelling(node), spelling(node).removesuffix("_"))


def describe(node: fx.Node) -> str:
    """The op, and the submodule that calls it."""
    name = op_name(node) or getattr(node.target, "__name__", node.name)
    if not (stack := node.meta.get("nn_module_stack")):
        return name
    path = re.findall(r"\w+", list(stack.values())[-1][0])[2:]
    return f"{name} ({'.'.join(part for part in path if part != '_modules')})" if path else name


def storages(nodes: Iterable[fx.Node]) -> set[int]:
    values = tree_leaves([example(node) for node in nodes])
    dense = (value for value in values if isinstance(value, torch.Tensor) and value.layout == torch.strided)
    return {value.untyped_storage()._cdata for value in dense if torch._C._has_storage(value)}


def may_change_state(node: fx.Node) -> bool:
    """A call with no result is made for its effect. PyTorch's libraries count their uses that way, harmlessly."""
    has_no_result = example(node) is None and node.op not in ("placeholder", "get_attr")
    return has_no_result and node.target is not torch._C._log_api_usage_once


def reshapes_in_place(node: fx.Node) -> bool:
    """Such a node changes the examples of earlier nodes too, so that their shapes cannot be trusted."""
    packet = getattr(torch.ops.aten, spelling(node), None) if spelling(node).endswith("_") else None
    overloads = [getattr(packet, name) for name in packet.overloads()] if packet else []
    return any(torch.Tag.inplace_view in overload.tags for overload in overloads)


def isolate_in_place_ops(graph: fx.Graph, pure_names: Iterable[str]) -> set[fx.Node]:
    """Finds the in-place ops whose effect is visible only through their result, once later readers use that."""
    names, isolated = set(pure_names), set()
    aliases: dict[int, list[fx.Node]] = defaultdict(list)
    for node in graph.nodes:
        for storage in storages([node]):
            earlier = aliases[storage]
            whole = all(_is_whole_temporary(alias, example(node)) for alias in earlier)
            if earlier and whole and op_name(node) in names and writes_in_place(node):
                isolated.add(node)
                for alias in earlier:
                    for user in [user for user in alias.users if user > node]:
                        user.replace_input_with(alias, node)
            earlier.append(node)
    return isolated


def writes_in_place(node: fx.Node) -> bool:
    """Of the ops that have a rule, those that return their operand's memory without being views."""
    is_view = op_name(node) in ("getitem", "contiguous", *REORDERING) or op_name(node).startswith("dropout")
    return not is_view and bool(storages([node]) & storages(node.all_input_nodes))


def _is_whole_temporary(alias: fx.Node, value: Any) -> bool:
    return alias.op not in ("placeholder", "get_attr") and example(alias) is value
