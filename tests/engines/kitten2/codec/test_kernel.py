"""The tuned decoder's layers against torch in float64."""

import math

import pytest
import torch
from torch.nn import functional

from kitten_speech.checks import snr_db
from kitten_speech.engines.kitten2 import native
from kitten_speech.engines.kitten2.codec.layers import Layers

pytestmark = pytest.mark.unit


@pytest.fixture(params=native.instruction_sets())
def net(request):
    torch.manual_seed(0)
    return Layers({}, request.param)


def add_layer(net, weight, bias=None):
    net.weights["layer.blocks"], net.weights["layer.bias"] = net.pack(weight, bias)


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


def test_snake(net):
    x, alpha = torch.randn(50, 64) * 20, torch.rand(64) * 3 - 1
    add_layer(net, torch.eye(64))
    net.weights["act.snake"] = torch.stack([alpha / math.pi, 1 / alpha])
    assert snr_db(net.convolve("layer", x, snake="act").numpy(), (x + (x * alpha).sin() ** 2 / alpha).numpy()) > 78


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
@pytest.mark.parametrize("rows", [1, 24, 64, 65, 211])
def test_attention(net, rows, relative):
    qkv, positions, shift = torch.randn(rows, 384) * 1.5, torch.randn(2 * rows - 1, 128), torch.randn(128)
    q, k, v = qkv.double().view(rows, 3, 2, 64).permute(1, 2, 0, 3)
    scores = q @ k.mT
    if relative:
        terms = (q + shift.view(2, 1, 64)) @ positions.double().view(-1, 2, 64).permute(1, 2, 0)
        scores += terms.gather(2, (rows - 1 - torch.arange(rows)[:, None] + torch.arange(rows)).expand(2, -1, -1))
    expected = ((scores / 8).softmax(-1) @ v).transpose(0, 1).flatten(1)
    assert snr_db(net.attend(qkv, (positions, shift) if relative else None).numpy(), expected.numpy()) > 70
