"""convfuse.compile, on the CPU and on a GPU if there is one."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import convfuse

SPEC = {"input": [2, 3, 9, 8], "math": "fp32", "ops": [{"conv": {"out_channels": 4, "kernel_size": 3}}, "relu"]}
TEXT = "input: [2, 3, 9, 8]\nmath: fp32\nops: [conv: {out_channels: 4, kernel_size: 3}, relu]\n"
NORM = {"input": [4, 3, 5], "ops": [{"batch_norm": {"training": True, "affine": False}}]}


def conv_tensors(device="cpu"):
    x, weight, bias = (torch.randn(shape).to(device) for shape in ([2, 3, 9, 8], [4, 3, 3, 3], [4]))
    want = F.conv2d(x.double(), weight.double(), bias.double()).relu().float()
    return x, {"conv.weight": weight, "conv.bias": bias}, want


def test_a_spec_is_a_dict_or_text_or_a_path(tmp_path, device):
    path = tmp_path / "mon spéc.yaml"
    path.write_text(TEXT)
    x, tensors, want = conv_tensors(device)
    for spec in (SPEC, TEXT, path, str(path)):
        torch.testing.assert_close(convfuse.compile(spec)(x, tensors), want)
    torch.testing.assert_close(convfuse.compile(SPEC, fuse=False)(x, tensors), want)


def test_a_dict_keeps_odd_names_and_numbers():
    spec = {"name": 'a: "b" #é', "input": (1, 1, 3), "ops": [{"clamp": {"min": -math.inf, "max": 1e-7}}]}
    x = torch.tensor([[[-1e30, 0, 1]]])
    assert torch.equal(convfuse.compile(spec)(x), x.clamp(max=1e-7))


@pytest.mark.gpu
@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize("shape", [(2100, 16, 256, 256), (1, 16, 17000, 8192)])
def test_the_far_end_of_a_tensor_past_two_to_the_31_elements(shape, layout):
    if torch.cuda.mem_get_info()[0] < 12e9:
        pytest.skip("the GPU has too little memory")
    conv = {"out_channels": 16, "kernel_size": 3, "bias": False}
    pipeline = convfuse.compile({"input": shape, "dtype": "float16", "layout": layout, "ops": [{"conv": conv}]})
    order = torch.channels_last if layout == "channels_last" else torch.contiguous_format
    x = torch.empty(shape, dtype=torch.float16, device="cuda", memory_format=order).normal_()
    weight = torch.randn(16, 16, 3, 3).to(x) / 12
    got = pipeline(x, {"conv.weight": weight})[-1:, :, -8:]
    want = F.conv2d(x[-1:, :, -10:].double(), weight.double())
    torch.testing.assert_close(got.double(), want, rtol=2e-3, atol=2e-3)


def test_tensors_are_listed():
    assert convfuse.compile(SPEC).tensors[1] == convfuse.Tensor(
        "conv.weight", "parameter", "float32", (4, 3, 3, 3), (27, 9, 3, 1)
    )


def test_several_outputs_come_by_name(device):
    spec = {
        "input": [1, 2, 3],
        "tensors": {"gain": []},
        "outputs": ["y"],
        "ops": [{"mul": "gain"}, {"save": "y"}, "neg"],
    }
    x = torch.randn(1, 2, 3, device=device)
    results = convfuse.compile(spec)(x, gain=torch.tensor(2.0, device=device))
    torch.testing.assert_close(results, {"y": 2 * x, "output": -2 * x})


@pytest.mark.parametrize(
    "disguise",
    [
        lambda t: t.transpose(0, -1).contiguous().transpose(0, -1),
        lambda t: torch.stack([t, t], -1)[..., 1],
        lambda t: torch.cat([t.new_zeros(1), t.flatten()])[1:].view(t.shape),
    ],
    ids=["transposed", "strided", "misaligned"],
)
def test_any_memory_order_will_do(disguise, device):
    x, tensors, want = conv_tensors(device)
    got = convfuse.compile(SPEC)(disguise(x), {name: disguise(value) for name, value in tensors.items()})
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_in_channels_last(dtype, device):
    x, tensors, want = conv_tensors(device)
    spec = SPEC | {"dtype": str(dtype).removeprefix("torch."), "layout": "channels_last"}
    got = convfuse.compile(spec)(x.to(dtype), {name: value.to(dtype) for name, value in tensors.items()})
    assert got.is_contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(got, want.to(dtype), atol=0.1, rtol=0.02)


def test_running_statistics_are_updated_even_if_strided(device):
    x, both = torch.randn(4, 3, 5, device=device), torch.ones(3, 2, device=device)
    want = both.T.contiguous()
    F.batch_norm(x, want[0], want[1], training=True)
    convfuse.compile(NORM)(x, {"batch_norm.running_mean": both[:, 0], "batch_norm.running_var": both[:, 1]})
    torch.testing.assert_close(both.T, want)


def test_numpy_arrays():
    x, tensors, want = conv_tensors()
    arrays = {name: value.numpy() for name, value in tensors.items()}
    got = convfuse.compile(SPEC | {"layout": "channels_last"})(np.asfortranarray(x.numpy()), arrays)
    np.testing.assert_allclose(got, want.numpy(), rtol=1e-5, atol=1e-5)


def test_jax_arrays_stay_unchanged_and_get_their_statistics_back():
    jnp = pytest.importorskip("jax.numpy")
    x, mean, variance = jnp.arange(60.0).reshape(4, 3, 5), jnp.zeros(3), jnp.ones(3)
    pipeline = convfuse.compile(NORM | {"layout": "channels_last"})
    results = pipeline(x, {"batch_norm.running_mean": mean, "batch_norm.running_var": variance})
    centred = x - x.mean((0, 2), keepdims=True)
    assert type(results["output"]) is type(x)
    np.testing.assert_allclose(results["output"], centred / x.std((0, 2), keepdims=True), atol=1e-5)
    np.testing.assert_allclose(results["batch_norm.running_mean"], x.mean((0, 2)) / 10, rtol=1e-5)
    assert not mean.any()


@pytest.mark.gpu
def test_cupy_arrays_on_their_own_stream():
    cupy = pytest.importorskip("cupy")
    x, tensors, want = conv_tensors()
    with cupy.cuda.Stream(non_blocking=True):
        arrays = {name: cupy.asarray(value.numpy()) for name, value in tensors.items()}
        got = convfuse.compile(SPEC | {"layout": "channels_last"})(cupy.asarray(x.numpy()), arrays).get()
    np.testing.assert_allclose(got, want.numpy(), rtol=1e-5, atol=1e-5)


@pytest.mark.gpu
def test_a_cuda_graph_captures_a_call():
    x, tensors, want = conv_tensors("cuda")
    pipeline, later = convfuse.compile(SPEC), torch.zeros_like(x)
    pipeline.load()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        got = pipeline(later, tensors)
    later.copy_(x)
    graph.replay()
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.pop("conv.bias"), r"also needs 'conv.bias' \[4\]"),
        (lambda t: t.update({"conv.bias": torch.zeros(5)}), r"'conv.bias' must be float32 \[4\].*\[5\]"),
        (lambda t: t.update({"conv.bias": torch.zeros(4).double()}), "but is torch.float64"),
        (lambda t: t.update({"conv.bias": torch.zeros(4, device="meta")}), "on the CPU, but .* on meta"),
        (lambda t: t.update({"conv.bias": np.zeros(4, "f")}), "must be a PyTorch tensor"),
        (lambda t: t["conv.bias"].requires_grad_(), "needs a gradient"),
    ],
)
def test_a_wrong_tensor_is_named(change, words):
    x, tensors, _ = conv_tensors()
    change(tensors)
    with pytest.raises(convfuse.Error, match=words):
        convfuse.compile(SPEC)(x, tensors)


def test_other_mistakes_are_named(tmp_path):
    with pytest.raises(convfuse.Error, match="spec:4: .*'relu'"):
        convfuse.compile({"input": [1, 1, 1], "ops": ["tanh", "rleu"]})
    with pytest.raises(convfuse.Error, match="absent.yaml"):
        convfuse.compile(tmp_path / "absent.yaml")
    with pytest.raises(convfuse.Error, match="DLPack, but is a list"):
        convfuse.compile({"input": [1, 1, 1], "ops": ["tanh"]})([[[1.0]]])
    read_only = dict.fromkeys(["batch_norm.running_mean", "batch_norm.running_var"], np.frombuffer(bytes(12), "f"))
    with pytest.raises(convfuse.Error, match="read-only"):
        convfuse.compile(NORM)(np.zeros((4, 3, 5), "f"), read_only)
