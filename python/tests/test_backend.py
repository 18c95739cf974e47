"""torch.compile(backend="convfuse") gives PyTorch's answers, and fuses what it should."""

import copy
import operator

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import convfuse


class Model(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in ({"conv": nn.Conv2d(4, 4, 3, padding=1)} | parts).items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def randomised(model):
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and tensor.dim() <= 1:
            tensor.uniform_(0.5, 2) if "running_var" in name else tensor.normal_()
    return model


@pytest.fixture
def calls(monkeypatch):
    """The pipelines that have run."""
    seen, run = [], convfuse.Pipeline.run
    monkeypatch.setattr(convfuse.Pipeline, "run", lambda self, *args: seen.append(self) or run(self, *args))
    return seen


def check(model, x, repeats=1, tolerance=1e-4):
    """Results, their strides, the input and the model's state all end up as in eager PyTorch."""
    model = randomised(model).to(x.device)
    eager, x_eager = copy.deepcopy(model), x.clone()
    compiled = torch.compile(model, backend="convfuse")
    close = {"atol": tolerance, "rtol": tolerance}
    with torch.no_grad():
        for _ in range(repeats):
            torch.testing.assert_close(compiled(x), eager(x_eager), check_stride=True, **close)
    torch.testing.assert_close(model.state_dict(), eager.state_dict(), **close)
    torch.testing.assert_close(x, x_eager, **close)


def explain(model, x):
    with torch.no_grad():
        return convfuse.explain(model.to(x.device), x)


def image(device="cpu"):
    return torch.randn(2, 4, 12, 10, device=device)


def after_conv(*layers):
    return nn.Sequential(nn.Conv2d(4, 8, 3, padding=1), *layers).eval()


def residual(m, x):
    y = m.other(F.relu(m.norm(m.conv(x)), inplace=True))
    torch._C._log_api_usage_once("as torchvision's ops do")
    y += x
    y.relu_()
    return y


def arithmetic(m, x):
    y = m.conv(x)
    y = (1 - y * torch.sigmoid(y)) / 3 + 2 * torch.min(y, m.gain) - 2 / (y.abs() + 1) ** 2
    return torch.cat([y[:, 1:3].clamp(max=1), x], 1).square(), y.exp()


def reductions(m, x):
    y = m.conv(x)
    return y.max(1, keepdim=True)[0].sum((2, 3)), torch.min(y, dim=2).values, y.softmax(1).logsumexp(-1), y.mean()


def channel_norms(m, x):
    y = m.norm(m.conv(x).permute(0, 2, 3, 1))
    y = m.other(torch.permute(F.gelu(y) * m.gain, [0, 3, 1, 2]))
    return F.rms_norm(y.movedim(1, -1), [4], eps=0.1).movedim(-1, 1) + x


FULLY_FUSED = {
    "channel_norms": lambda: Model(
        channel_norms, norm=nn.LayerNorm(4), other=nn.Conv2d(4, 4, 1), gain=nn.Parameter(torch.randn(4))
    ),
    "residual": lambda: Model(residual, norm=nn.BatchNorm2d(4), other=nn.Conv2d(4, 4, 1, groups=2, bias=False)).eval(),
    "arithmetic": lambda: Model(arithmetic, gain=nn.Parameter(torch.randn(4, 1, 1))),
    "reductions": lambda: Model(reductions),
    "activations": lambda: after_conv(
        nn.LeakyReLU(0.2, True),
        nn.GELU("tanh"),
        nn.ELU(2),
        nn.Mish(),
        nn.Hardswish(),
        nn.PReLU(8),
        nn.Dropout(),
        nn.SiLU(True),
        nn.Hardtanh(-0.1, 2),
        nn.Softplus(),
        nn.ReLU6(),
        nn.Hardsigmoid(),
        nn.LogSoftmax(1),
    ),
    "norms": lambda: after_conv(
        nn.GroupNorm(2, 8, 0.1),
        nn.InstanceNorm2d(8, affine=True),
        nn.LayerNorm([12, 10], bias=False),
        nn.RMSNorm(10),
        nn.InstanceNorm2d(8, track_running_stats=True),
        nn.BatchNorm2d(8, track_running_stats=False),
    ),
    "pools_and_views": lambda: after_conv(
        nn.PixelShuffle(2),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        nn.ReflectionPad2d((1, 2, 0, 1)),
        nn.Upsample(scale_factor=1.5, mode="bilinear"),
        nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        nn.Upsample(size=(13, 12)),
        nn.ConvTranspose2d(2, 4, 3, 2, 1, 1, groups=2),
        nn.AdaptiveAvgPool2d((None, 5)),
        nn.Conv2d(4, 4, (2, 3), padding="same", dilation=(2, 1), padding_mode="circular"),
    ),
    "prologue": lambda: nn.Sequential(nn.GroupNorm(2, 4), nn.SiLU(), nn.Conv2d(4, 4, 3)),
}


@pytest.mark.parametrize("name", FULLY_FUSED)
def test_a_model_becomes_one_pipeline(name, device, calls):
    model = FULLY_FUSED[name]()
    report = explain(model, image(device))
    assert (len(report.fused), report.left) == (1, []), str(report)
    check(model, image(device))
    assert len(calls) == 1


@pytest.mark.parametrize("shape", [[2, 4, 9], [2, 4, 5, 6, 7]])
def test_other_ranks(shape, device, calls):
    conv, pool = (nn.ConvTranspose1d, nn.MaxPool1d) if len(shape) == 3 else (nn.Conv3d, nn.AvgPool3d)
    check(nn.Sequential(conv(4, 5, 3), nn.Tanh(), pool(2)), torch.randn(shape, device=device))
    assert len(calls) == 1


def inverted_bottleneck(m, x):
    return x + m.layers(m.conv(x).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


@pytest.mark.parametrize("precision", ["float16", "autocast", "float32"])
def test_linear_layers_over_the_channels_are_convs_in_half_precision(precision, device, calls):
    layers = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 16), nn.GELU(), nn.Linear(16, 4, bias=False))
    dtype = torch.float16 if precision == "float16" else torch.float32
    with torch.autocast(device, torch.float16, enabled=precision == "autocast"):
        check(Model(inverted_bottleneck, layers=layers).to(dtype), image(device).to(dtype), tolerance=0.01)
    assert any(tensor.name == "conv_3.weight" for tensor in calls[0].tensors) == (precision != "float32")


@pytest.mark.parametrize(
    "between",
    [
        lambda m, y: y.softmax(1),
        lambda m, y: F.layer_norm(y, [4, 4]),
        lambda m, y: y * m.gain[:, None],
        lambda m, y: F.prelu(y, m.gain),
        lambda m, y: y.tanh() + y,
        lambda m, y: y.relu_(),
        lambda m, y: y.tanh().transpose(1, 2),
    ],
)
def test_other_layers_between_moves_of_the_channels_keep_their_meaning(between, calls):
    def forward(m, x):
        y = m.conv(x)
        return m.conv(between(m, y.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)), y

    check(Model(forward, gain=nn.Parameter(torch.randn(4))), torch.randn(4, 4, 4, 4))  # where no shape gives it away
    assert len(calls) == 2


def test_the_rest_goes_to_inductor(device, calls):
    model = Model(lambda m, x: m.conv(m.conv(x).relu().cumsum(1)).flatten(1)[:, ::7].flip(0))
    check(model, image(device))
    assert len(calls) == 2
    assert "convfuse has no such op: cumsum" in str(explain(model, image(device)))


def test_a_value_that_is_stored_anyway_is_no_prologue():
    model = Model(lambda m, x: m.conv((y := x.flip(1) + 1).tanh()).flip(1) + y)
    assert [fused.ops for fused in explain(model, image()).fused] == [["tanh", "conv2d (conv)"]]
    check(model, image())


def write_to_input(m, x):
    x += m.conv(x)
    return x.tanh()


def write_through_view(m, x):
    y = m.conv(x)
    part = y[:, :2]
    y.relu_()
    part.mul_(3)
    return m.conv(y), part


def overwrite_operand(m, x):
    y = m.conv(x)
    x.zero_()
    return y + x


def overwrite_after_reading(m, x):
    y = m.conv(x)
    before = y.flip(1)
    return before, operator.iadd(y, 1), y * 2


def reshape_in_place(m, x):
    return m.conv(x).transpose_(2, 3).softmax(2)


def computed_weights(m, x):
    return F.conv2d(x, m.conv(x)[:, :, :3, :3].tanh() / 4), F.conv2d(x, m.conv.weight.abs()).relu()


@pytest.mark.parametrize(
    "forward",
    [
        write_to_input,
        write_through_view,
        overwrite_operand,
        overwrite_after_reading,
        reshape_in_place,
        computed_weights,
    ],
)
def test_aliases_and_mutation_keep_their_meaning(forward):
    check(Model(forward), image(), repeats=2)


@pytest.mark.parametrize("momentum", [0.3, None])
def test_training_updates_running_statistics(momentum, device, calls):
    model = after_conv(nn.BatchNorm2d(8, momentum=momentum), nn.AvgPool2d(2)).train()
    check(model, image(device), repeats=3)
    assert model[1].num_batches_tracked == 3
    assert momentum is None or [tensor.role for tensor in calls[0].tensors].count("updated") == 2


def test_one_norm_trained_twice():
    check(Model(lambda m, x: m.norm(m.conv(m.norm(m.conv(x)))), norm=nn.BatchNorm2d(4)), image(), repeats=2)


@torch.no_grad()
def test_changes_of_mode_and_weights_take_effect(device, calls):
    model, x = randomised(after_conv(nn.BatchNorm2d(8))).to(device), image(device)
    compiled = torch.compile(model, backend="convfuse")
    for change in (model.eval, lambda: model[0].weight.data.mul_(-2), model.train):
        change()
        torch.testing.assert_close(compiled(x), model(x), atol=1e-4, rtol=1e-4)
    assert len(calls) == 3


@torch.no_grad()
def test_each_call_follows_the_tf32_setting(calls):
    model = after_conv()
    compiled = torch.compile(model, backend="convfuse")
    for allowed in (False, True):
        torch.backends.cudnn.allow_tf32 = allowed
        compiled(image())
        spec = explain(model, image()).fused[0].spec
        assert ("math: fp32" in spec) != allowed
    assert calls[0] is not calls[1]


def test_gradients_stay_with_pytorch(calls):
    model = nn.Sequential(after_conv(nn.ReLU()).requires_grad_(False), nn.Conv2d(8, 2, 3), nn.Tanh())
    x, weight = image(), model[1].weight
    got = torch.autograd.grad(torch.compile(model, backend="convfuse")(x).sum(), weight)
    torch.testing.assert_close(got, torch.autograd.grad(model(x).sum(), weight), atol=1e-3, rtol=1e-4)
    assert len(calls) == 1
    assert "needs gradients" in str(convfuse.explain(model, x))


@pytest.mark.parametrize("training", [False, True])
def test_autocast(training, device, calls):
    model = after_conv(nn.BatchNorm2d(8), nn.GroupNorm(2, 8), nn.SiLU(), nn.Conv2d(8, 8, 1), nn.Softmax(1))
    with torch.autocast(device, torch.bfloat16):
        check(model.train(training), image(device), tolerance=0.03)
    assert {pipeline.tensors[0].dtype for pipeline in calls} == {"bfloat16"}
    assert len(calls) == (2 if training else 1)


def test_channels_last_and_strided_inputs(device, calls):
    check(after_conv(nn.ReLU()).to(memory_format=torch.channels_last), image(device))
    assert calls[0].outputs[0].strides[1] == 1
    check(Model(lambda m, x: m.conv(x[..., 1::2]).contiguous(memory_format=torch.channels_last)), image(device))
    assert len(calls) == 2


@torch.no_grad()
@pytest.mark.parametrize("dynamic", [None, True, "marked"])
def test_changing_sizes(dynamic, calls):
    model = Model(lambda m, x: F.interpolate(m.conv(x), size=(x.shape[2] * 2, 5)).relu())
    compiled = torch.compile(model, backend="convfuse", dynamic=dynamic is True or None)
    for size in (6, 7, 9):
        x = torch.randn(2, 4, size, 8)
        if dynamic == "marked":
            torch._dynamo.mark_dynamic(x, 2)
        torch.testing.assert_close(compiled(x), model(x), atol=1e-4, rtol=1e-4)
    assert len(calls) == (0 if dynamic == "marked" else 3)


def test_other_types_and_unbatched_inputs_stay_with_pytorch():
    assert "torch.float64" in str(explain(after_conv().double(), image().double()))
    assert "no batch dim" in str(explain(after_conv(), image()[0]))


def test_explain_saves_specs_and_leaves_the_model_alone(tmp_path):
    model = after_conv(nn.BatchNorm2d(8), nn.MaxPool2d(2)).train()
    before = copy.deepcopy(model.state_dict())
    report = explain(model, image())
    torch.testing.assert_close(model.state_dict(), before)
    assert report.fused[0].ops == ["conv2d (0)", "batch_norm (1)", "max_pool2d (2)"]
    (path,) = report.save(tmp_path / "specs")
    assert convfuse.compile(path).outputs[0].shape == (2, 8, 6, 5)
