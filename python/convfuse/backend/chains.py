"""Models such as ConvNeXt move the channels last, apply layers to them, and move them back. That is one step."""

import dataclasses
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import fx

from .nodes import REORDERING, Unsupported, example, op_name, shape, writes_in_place
from .rules import Derived, Op, Source, Step, checked_call, step_of

_OF_ONE_ELEMENT = {"gelu", "relu", "relu6", "silu", "mish", "hardswish", "sigmoid", "tanh", "leaky_relu", "elu"}


def find_chains(nodes: Sequence[fx.Node]) -> list[list[fx.Node]]:
    """The runs of neighbouring calls, each the last one's only user, from a move of the channels to its inverse."""
    chains: list[list[fx.Node]] = []
    chain: list[fx.Node] = []
    for node in nodes:
        continues = bool(chain) and list(chain[-1].users) == [node]
        order = _order_of_dims(node)
        if continues and not order:
            chain.append(node)
            continue
        if continues and len(chain) > 1 and order == [0, len(order) - 1, *range(1, len(order) - 1)]:
            chains.append([*chain, node])
            chain = []
        else:
            chain = [node] if len(order) > 2 and order == [0, *range(2, len(order)), 1] else []
    return chains


def step_of_chain(chain: list[fx.Node]) -> Step:
    """Raises Unsupported unless each layer treats every pixel on its own."""
    rank = len(shape(chain[0]))
    ops = [op for previous, node in pairwise(chain[:-1]) for op in _layer(node, previous, rank)]
    return Step(chain[0].all_input_nodes[0], tuple(ops))


def _order_of_dims(node: fx.Node) -> list[int]:
    """Empty unless the node only reorders them."""
    if op_name(node) not in REORDERING or node.all_input_nodes != list(node.args[:1]):
        return []
    probe = torch.empty(list(range(example(node).dim())), device="meta")  # each dim's size is its number
    return list(getattr(probe, op_name(node))(*node.args[1:], **node.kwargs).shape)


def _with_unit_dims(tensor: fx.Node, count: int) -> Derived:
    size = shape(tensor) + [1] * count
    return Derived(lambda value: value.reshape(size), (tensor,), size)


def _linear(input: fx.Node, weight: fx.Node, bias: fx.Node | None = None) -> Step:
    argument = {"out_channels": shape(weight)[0], "kernel_size": 1, "bias": bias is not None}
    parameters: dict[str, Source] = {"weight": _with_unit_dims(weight, len(shape(input)) - 2)}
    if bias:
        parameters["bias"] = bias
    return Step(input, (Op("conv", argument, parameters),))


def _layer(node: fx.Node, previous: fx.Node, rank: int) -> list[Op]:
    is_linear = op_name(node) == "linear"
    step = checked_call(_linear, node) if is_linear else step_of(node)
    if is_linear and example(node).dtype == torch.float32:
        raise Unsupported("a float32 linear layer does not follow the convs' TF32 setting")
    if step.x is not previous or (step.ops and writes_in_place(node)):
        raise Unsupported("it is no plain layer over the channels")
    return list(step.ops) if is_linear else [_over_channels(op, previous, rank) for op in step.ops]


def _over_channels(op: Op, x: fx.Node, rank: int) -> Op:
    if op.kind in _OF_ONE_ELEMENT and not isinstance(op.argument, Derived):
        return op
    if op.kind in ("layer_norm", "rms_norm") and op.argument["dims"] == [-1]:
        return dataclasses.replace(op, argument=op.argument | {"dims": [1]})
    if op.kind in ("add", "mul") and isinstance(op.argument, fx.Node) and shape(op.argument) == shape(x)[-1:]:
        return dataclasses.replace(op, argument=_with_unit_dims(op.argument, rank - 2))
    raise Unsupported("it is no plain layer over the channels")
