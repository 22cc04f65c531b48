"""The tuned decoder's layers against torch in float64."""

import math

import pytest
import torch
from kitten_speech.models.kitten2.codec.kernel_layers import KernelLayers
from torch.nn import functional

from kitten_speech.audio.snr import snr_db
from kitten_speech.kernels import native
from kitten_speech.models.kitten2.codec.layers import GELU, SILU, leaky_relu

pytestmark = pytest.mark.unit


@pytest.fixture(params=native.instruction_sets())
def net(request):
    torch.manual_seed(0)
    return KernelLayers({}, request.param)


def add_layer(net, weight, bias=None, **form):
    net.weights |= {f"layer.{key}": value for key, value in net.pack(weight, bias, **form).items()}


@pytest.mark.parametrize(
    ("rows", "taps", "dilation", "before"), [(1, 1, 1, 0), (97, 3, 1, 2), (5, 11, 5, 25), (200, 4, 1, 0)]
)
def test_a_convolution(net, rows, taps, dilation, before):
    x, weight, bias, plus = torch.randn(rows, 80), torch.randn(70, 80, taps), torch.randn(70), torch.randn(rows, 128)
    add_layer(net, weight, bias)
    padded = functional.pad(x.T.double(), (before, (taps - 1) * dilation - before))
    expected = functional.conv1d(padded, weight.double(), bias.double(), dilation=dilation).T + plus[:, :70]
    ours = net.convolve("layer", x, before=before, dilation=dilation, plus=plus)[:, :70]
    assert snr_db(ours.numpy(), expected.numpy()) > 78


@pytest.mark.parametrize("values", ["normal", "smooth", "outliers"])
@pytest.mark.parametrize(("rows", "taps", "dilation"), [(1, 7, 1), (3, 11, 5), (193, 7, 3), (401, 11, 1), (250, 11, 5)])
def test_winograds_form_adds_10_db_of_noise_whatever_the_values(net, rows, taps, dilation, values):
    x, weight, bias, plus = (
        torch.randn(rows, 128),
        torch.randn(128, 128, taps),
        torch.randn(128),
        torch.randn(rows, 128),
    )
    if values == "smooth":
        x, weight = x.cumsum(0), weight.cumsum(2)
    if values == "outliers":
        x[rows // 2, 9] = 4e6
    add_layer(net, weight, bias, as_winograd=True)
    expected = (
        functional.conv1d(x.T.double(), weight.double(), bias.double(), padding="same", dilation=dilation).T + plus
    )
    ours = net.convolve("layer", x, dilation=dilation, plus=plus)
    assert snr_db(ours.numpy(), expected.numpy()) > 78 - 10


@pytest.mark.parametrize("size", [0.01, 1, 30, 4e6])
def test_activations(net, size):
    x, gain, bias = (torch.randn(50, 128) + 0.3) * size, torch.randn(128), torch.randn(128)
    add_layer(net, torch.eye(128))
    net.weights |= {"norm.weight": gain, "norm.bias": bias}
    for activation, expected in [
        (GELU, functional.gelu(x.double())),
        (SILU, functional.silu(x)),
        (leaky_relu(0.1), functional.leaky_relu(x, 0.1)),
        (net.norm("norm", 1e-3), functional.layer_norm(x, (128,), gain, bias, 1e-3)),
        (net.normed_mish("norm"), functional.mish(functional.layer_norm(x, (128,), gain, bias))),
    ]:
        assert snr_db(net.convolve("layer", x, activation).numpy(), expected.numpy()) > 78, activation.kind
        assert snr_db(net.apply(activation, x).numpy(), expected.numpy()) > 80, activation.kind


def test_snake(net):
    x, alpha = torch.randn(50, 64) * 20, torch.rand(64) * 3 - 1
    add_layer(net, torch.eye(64))
    net.weights["act.snake"] = torch.stack([alpha / math.pi, 1 / alpha])
    assert snr_db(net.convolve("layer", x, net.snake("act")).numpy(), (x + (x * alpha).sin() ** 2 / alpha).numpy()) > 78


@pytest.mark.parametrize("row", [torch.ones(64), torch.eye(64)[3], torch.full((64,), -1e9), torch.full((64,), 1e-9)])
def test_no_values_overflow_the_sums(net, row):
    add_layer(net, row.expand(64, 64))
    assert torch.allclose(net.convolve("layer", row[None]), row @ row, rtol=1e-3, atol=0)


def test_a_nan_is_passed_on(net):
    add_layer(net, torch.randn(64, 64))
    x = torch.randn(2, 64)
    x[1, 7] = torch.nan
    assert net.convolve("layer", x).isnan().all(1).tolist() == [False, True]


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("rows", [1, 24, 63, 64, 65, 211])
def test_attention(net, rows, relative):
    qkv, positions, shift = torch.randn(rows, 384) * 1.5, torch.randn(2 * rows - 1, 128), torch.randn(128)
    q, k, v = qkv.double().view(rows, 3, 2, 64).permute(1, 2, 0, 3)
    scores = q @ k.mT
    if relative:
        terms = (q + shift.view(2, 1, 64)) @ positions.double().view(-1, 2, 64).permute(1, 2, 0)
        scores += terms.gather(2, (rows - 1 - torch.arange(rows)[:, None] + torch.arange(rows)).expand(2, -1, -1))
    expected = ((scores / 8).softmax(-1) @ v).transpose(0, 1).flatten(1)
    assert snr_db(net.attend(qkv, (positions, shift) if relative else None).numpy(), expected.numpy()) > 70


@pytest.mark.parametrize("place", [0, 100, 199])
def test_attention_finds_a_key_that_outweighs_all_before_and_after_it(net, place):
    qkv = torch.randn(200, 192)
    qkv[:, 0], qkv[place, 64] = 1, 4e6
    assert snr_db(net.attend(qkv).numpy(), qkv[place, 128:].expand(200, 64).numpy()) > 70


@pytest.mark.parametrize("value", [math.inf, math.nan, -math.nan])
@pytest.mark.parametrize("column", [3, 64 + 3, 128 + 3])
def test_attention_passes_on_a_query_key_or_value_that_is_not_finite(net, column, value):
    qkv = torch.randn(70, 192)
    qkv[5, column] = value
    assert not net.attend(qkv)[5].isfinite().all()
