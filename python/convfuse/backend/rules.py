"""PyTorch's ops in the spec language. Each rule has the signature of the op that it stands for."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import fx
from torch._subclasses import FakeTensor
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols

from .nodes import Unsupported, example, op_name, shape


@dataclass(frozen=True, eq=False)
class Derived:
    """A small tensor that PyTorch computes before the pipeline runs."""

    function: Callable[..., Any]
    sources: tuple[fx.Node | None, ...]
    shape: list[int]


@dataclass(frozen=True, eq=False)
class Filled:
    """Stands in for a parameter that the model does without."""

    shape: list[int]
    value: float


Source = fx.Node | Derived | Filled


@dataclass(frozen=True)
class Op:
    kind: str
    argument: Any = None  # nodes in it stand for their values
    parameters: dict[str, Source] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """A node, as some ops on the value of another."""

    x: fx.Node
    ops: tuple[Op, ...] = ()


def _step(x: fx.Node, kind: str, argument: Any = None, **parameters: Source | None) -> Step:
    return Step(x, (Op(kind, argument, {name: value for name, value in parameters.items() if value is not None}),))


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


def _require_batched(x: fx.Node, rank: int) -> None:
    _require(len(shape(x)) == rank + 2, "its input has no batch dim")


def _sizes(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(set(value)) == 1 else value


def _settings(defaults: dict[str, Any], **given: Any) -> dict[str, Any]:
    """Those that differ from their defaults, with one size standing for several equal ones."""
    return {name: _sizes(value) for name, value in given.items() if _sizes(value) != defaults.get(name)}


# ---- Convs

_CONV_DEFAULTS = {"stride": 1, "padding": 0, "output_padding": 0, "dilation": 1, "groups": 1, "bias": True}


def _any_conv(kind: str, x: fx.Node, weight: fx.Node, bias: fx.Node | None, **given: Any) -> Step:
    _require_batched(x, len(shape(weight)) - 2)
    channels = shape(weight)[0] if kind == "conv" else shape(weight)[1] * given["groups"]
    argument = _settings(
        _CONV_DEFAULTS, out_channels=channels, kernel_size=shape(weight)[2:], **given, bias=bias is not None
    )
    return _step(x, kind, argument, weight=weight, bias=bias)


def _conv(
    input: fx.Node,
    weight: fx.Node,
    bias: fx.Node | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Step:
    return _any_conv("conv", input, weight, bias, stride=stride, padding=padding, dilation=dilation, groups=groups)


def _conv_transpose(
    input: fx.Node,
    weight: fx.Node,
    bias: fx.Node | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Step:
    given = {"stride": stride, "padding": padding, "output_padding": output_padding, "dilation": dilation}
    return _any_conv("conv_transpose", input, weight, bias, groups=groups, **given)


# ---- Scalar functions


def _unary(kind: str, input: fx.Node, inplace: bool = False) -> Step:
    return _step(input, kind)


def _binary(kind: str, input: Any, other: Any, *, alpha: float = 1, rounding_mode: str | None = None) -> Step:
    _require(alpha == 1 and rounding_mode is None, "it has an alpha or a rounding mode")
    if not isinstance(input, fx.Node):
        if kind in ("add", "mul"):
            return _step(other, kind, input)
        return _step(other, "expr", f"({input}) {({'sub': '-', 'div': '/', 'pow': '**'})[kind]} x")
    if kind in ("add", "mul") and isinstance(other, fx.Node):
        for x, gate in ((input, other), (other, input)):
            if kind == "mul" and op_name(gate) == "sigmoid" and gate.args == (x,):
                return _step(x, "silu")
        if math.prod(shape(other)) > math.prod(shape(input)):
            input, other = other, input
    return _step(input, kind, other)


def _clamp(input: fx.Node, min: Any = None, max: Any = None) -> Step:
    return _step(input, "clamp", _settings({}, min=min, max=max))


def _softplus(input: fx.Node, beta: float = 1, threshold: float = 20) -> Step:
    _require(beta == 1 and threshold >= 20, "it has a beta or a threshold")
    return _step(input, "softplus")


def _per_channel(x: fx.Node, function: Callable[..., Any], *sources: fx.Node | None, channels: int) -> Derived:
    column = [channels] + [1] * (len(shape(x)) - 2)
    return Derived(lambda *tensors: function(*tensors).reshape(column), sources, column)


def _prelu(input: fx.Node, weight: fx.Node) -> Step:
    return _step(input, "leaky_relu", _per_channel(input, lambda w: w, weight, channels=math.prod(shape(weight))))


def _dropout(input: fx.Node, p: float = 0.5, training: bool = True, inplace: bool = False) -> Step:
    _require(not training or p == 0, "it is random")
    return Step(input)


# ---- Pools and reductions

_POOL_DEFAULTS = {"padding": 0, "dilation": 1, "ceil_mode": False, "count_include_pad": True}


def _pool(kind: str, rank: int, x: fx.Node, kernel_size: Any, stride: Any, **given: Any) -> Step:
    _require_batched(x, rank)
    defaults = _POOL_DEFAULTS | {"stride": _sizes(kernel_size)}
    return _step(x, kind, _settings(defaults, kernel_size=kernel_size, stride=stride or kernel_size, **given))


def _max_pool(
    rank: int,
    input: fx.Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Step:
    return _pool("max_pool", rank, input, kernel_size, stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode)


def _avg_pool(
    rank: int,
    input: fx.Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Step:
    _require(divisor_override is None, "it has a divisor of its own")
    given = {"padding": padding, "ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    return _pool("avg_pool", rank, input, kernel_size, stride, **given)


def _adaptive_avg_pool(rank: int, input: fx.Node, output_size: Any) -> Step:
    _require_batched(input, rank)
    if isinstance(output_size, list | tuple):
        output_size = [new or old for new, old in zip(output_size, shape(input)[2:], strict=True)]
    return _step(input, "adaptive_avg_pool", _sizes(output_size))


def _reduction(kind: str, input: fx.Node, dim: Any = None, keepdim: bool = False) -> Step:
    dims = list(range(len(shape(input)))) if dim in (None, (), []) else dim
    return _step(input, kind, {"dims": dims, "keepdim": keepdim})


def _softmax(kind: str, input: fx.Node, dim: int, _stacklevel: int = 3, dtype: None = None) -> Step:
    _require(isinstance(_stacklevel, int) and dtype is None, "it converts its input")
    return _step(input, kind, dim)


# ---- Norms


def _norm(kind: str, x: fx.Node, size: list[int], weight: Source | None, bias: Source | None, **argument: Any) -> Step:
    affine = weight is not None or bias is not None
    if affine:
        weight = weight or Filled(size, 1.0)
        bias = bias or (None if kind == "rms_norm" else Filled(size, 0.0))
    statistics = argument.pop("statistics", {})
    return _step(x, kind, argument | {"affine": affine}, weight=weight, bias=bias, **statistics)


def _batch_norm(
    input: fx.Node,
    running_mean: fx.Node | None,
    running_var: fx.Node | None,
    weight: fx.Node | None = None,
    bias: fx.Node | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Step:
    size = shape(input)[1:2]
    if not training and running_var and example(running_var).dtype != example(input).dtype:
        # Under autocast the statistics stay in float32, and a variance may not fit in float16.
        def scale(var: Any, w: Any) -> Any:
            return (var + eps).rsqrt() * (1 if w is None else w)

        def shift(var: Any, w: Any, mean: Any, b: Any) -> Any:
            return (0 if b is None else b) - mean * scale(var, w)

        column = partial(_per_channel, input, channels=size[0])
        scaled = Op("mul", column(scale, running_var, weight))
        return Step(input, (scaled, Op("add", column(shift, running_var, weight, running_mean, bias))))
    statistics = {
        "running_mean": running_mean or Filled(size, 0.0),
        "running_var": running_var or Filled(size, 1.0),
    }
    mode = {"training": True, "momentum": momentum} if training else {}
    return _norm("batch_norm", input, size, weight, bias, **mode, eps=eps, statistics=statistics)


def _instance_norm(
    input: fx.Node,
    running_mean: fx.Node | None = None,
    running_var: fx.Node | None = None,
    weight: fx.Node | None = None,
    bias: fx.Node | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Step:
    if not use_input_stats:
        return _batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    _require(running_mean is None and running_var is None, "it updates running statistics")
    return _norm("instance_norm", input, shape(input)[1:2], weight, bias, eps=eps)


def _group_norm(
    input: fx.Node, num_groups: int, weight: fx.Node | None = None, bias: fx.Node | None = None, eps: float = 1e-5
) -> Step:
    return _norm("group_norm", input, shape(input)[1:2], weight, bias, num_groups=num_groups, eps=eps)


def _layer_norm(
    input: fx.Node, normalized_shape: Any, weight: fx.Node | None = None, bias: fx.Node | None = None, eps: float = 1e-5
) -> Step:
    dims = list(range(-len(normalized_shape), 0))
    return _norm("layer_norm", input, list(normalized_shape), weight, bias, dims=dims, eps=eps)


def _rms_norm(input: fx.Node, normalized_shape: Any, weight: fx.Node | None = None, eps: float | None = None) -> Step:
    _require(eps is not None or example(input).dtype == torch.float32, "it has no eps")
    dims = list(range(-len(normalized_shape), 0))
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    return _norm("rms_norm", input, list(normalized_shape), weight, None, dims=dims, eps=eps)


# ---- Views


def _pad(input: fx.Node, pad: Any, mode: str = "constant", value: float | None = None) -> Step:
    pairs = [list(pad[i : i + 2]) for i in reversed(range(0, len(pad), 2))]
    pairs = [[0, 0]] * (len(shape(input)) - len(pairs)) + pairs
    _require(pairs[:2] == [[0, 0], [0, 0]], "it pads the batch or the channels")
    return _step(input, "pad", {"widths": pairs[2:]} | _settings({"mode": "constant"}, mode=mode, value=value or None))


def _interpolate(
    input: fx.Node,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Step:
    _require(not antialias and not recompute_scale_factor, "it antialiases or recomputes its scale")
    given = {"size": size, "scale_factor": scale_factor, "mode": mode, "align_corners": align_corners}
    return _step(input, "upsample", _settings({"mode": "nearest"}, **given))


def _cat(tensors: list[fx.Node], dim: int = 0) -> Step:
    _require(dim % len(shape(tensors[0])) == 1, "it does not join channels")
    return _step(tensors[0], "concat", list(tensors))


def _getitem(input: fx.Node, index: Any) -> Step:
    everything = (slice(None), ...)
    of_channels = isinstance(index, tuple) and len(index) >= 2 and isinstance(index[1], slice)
    _require(
        of_channels and index[0] == slice(None) and all(rest in everything for rest in index[2:]) and not index[1].step,
        "it is no slice of channels",
    )
    start, stop, _ = index[1].indices(shape(input)[1])
    return _step(input, "slice", {"start": start, "stop": stop})


_UNARY = "relu relu6 silu mish hardswish hardsigmoid sigmoid tanh exp log sqrt rsqrt abs neg sin cos erf"

RULES: dict[str, Callable[..., Step]] = {
    **{f"conv{rank}d": _conv for rank in (1, 2, 3)},
    **{f"conv_transpose{rank}d": _conv_transpose for rank in (1, 2, 3)},
    **{kind: partial(_unary, kind) for kind in _UNARY.split()},
    **{kind: partial(_binary, kind) for kind in ("add", "sub", "mul", "div", "pow", "minimum", "maximum")},
    "truediv": partial(_binary, "div"),
    "max": partial(_binary, "maximum"),  # over a dim it gives a pair, which `partition` has turned into amax
    "min": partial(_binary, "minimum"),
    "square": lambda input: _step(input, "pow", 2),
    "leaky_relu": lambda input, negative_slope=0.01, inplace=False: _step(input, "leaky_relu", negative_slope),
    "elu": lambda input, alpha=1.0, inplace=False: _step(input, "elu", alpha),
    "gelu": lambda input, approximate="none": _step(input, "gelu", approximate),
    "hardtanh": lambda input, min_val=-1.0, max_val=1.0, inplace=False: _clamp(input, min_val, max_val),
    "clamp": _clamp,
    "clip": _clamp,
    "clamp_min": lambda input, min: _clamp(input, min=min),
    "clamp_max": lambda input, max: _clamp(input, max=max),
    "softplus": _softplus,
    "prelu": _prelu,
    **{f"dropout{suffix}": _dropout for suffix in ("", "1d", "2d", "3d")},
    "contiguous": lambda input, memory_format=None: Step(input),
    **{f"max_pool{rank}d": partial(_max_pool, rank) for rank in (1, 2, 3)},
    **{f"avg_pool{rank}d": partial(_avg_pool, rank) for rank in (1, 2, 3)},
    **{f"adaptive_avg_pool{rank}d": partial(_adaptive_avg_pool, rank) for rank in (1, 2, 3)},
    **{name: partial(_reduction, name.removeprefix("a")) for name in ("sum", "mean", "amax", "amin", "logsumexp")},
    **{kind: partial(_softmax, kind) for kind in ("softmax", "log_softmax")},
    "batch_norm": _batch_norm,
    "instance_norm": _instance_norm,
    "group_norm": _group_norm,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "pad": _pad,
    "interpolate": _interpolate,
    "pixel_shuffle": lambda input, upscale_factor: _step(input, "pixel_shuffle", upscale_factor),
    "cat": _cat,
    "concat": _cat,
    "getitem": _getitem,
}


def _constant_or_tensor(node: fx.Node) -> Any:
    value = example(node)
    _require(isinstance(value, int | torch.SymInt | torch.Tensor), "an argument is known only at run time")
    _require(not has_free_unbacked_symbols(value), "a size depends on data")
    if not isinstance(value, torch.Tensor):
        return int(value)
    _require(type(value) is FakeTensor and value.layout == torch.strided, "a tensor is of a special kind")
    _require(value.dtype in (torch.float32, torch.float16, torch.bfloat16), f"a tensor is {value.dtype}")
    return node


def step_of(node: fx.Node) -> Step:
    """Raises Unsupported if the node has no rule, or does not fit it."""
    rule = RULES.get(op_name(node))
    # These two take their arguments in another order than torch.nn.functional's.
    if rule is None or node.target in (torch.batch_norm, torch.instance_norm):
        raise Unsupported("convfuse has no such op")
    return checked_call(rule, node)


def checked_call(rule: Callable[..., Step], node: fx.Node) -> Step:
    _require(isinstance(example(node), torch.Tensor), "it has several results")
    _require(not example(node).requires_grad, "it needs gradients (use torch.no_grad() for inference)")
    _constant_or_tensor(node)
    args, keywords = fx.map_arg((node.args, node.kwargs), _constant_or_tensor)
    try:
        inspect.signature(rule).bind(*args, **keywords)
    except TypeError as mismatch:
        raise Unsupported(f"of its arguments ({mismatch})") from None
    return rule(*args, **keywords)
