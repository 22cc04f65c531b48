"""The kernel's layers against torch in float64."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from kitten_speech.audio.snr import snr_db
from kitten_speech.kernels import native, packing
from kitten_speech.kernels.kernel_layers import KernelLayers
from kitten_speech.kernels.layers import GELU, SILU, leaky_relu

pytestmark = pytest.mark.unit


@pytest.fixture(params=native.instruction_sets())
def net(request):
    torch.manual_seed(0)
    return KernelLayers({}, native.runtime(2, request.param))


def add_layer(net, weight, bias=None, **form):
    net.weights |= packing.pack("layer", weight.numpy(), None if bias is None else bias.numpy(), **form)


@pytest.mark.parametrize(
    ("rows", "taps", "dilation", "before"), [(1, 1, 1, 0), (97, 3, 1, 2), (5, 11, 5, 25), (200, 4, 1, 0)]
)
def test_a_convolution(net, rows, taps, dilation, before):
    x, weight, bias, plus = torch.randn(rows, 80), torch.randn(70, 80, taps), torch.randn(70), torch.randn(rows, 128)
    add_layer(net, weight, bias)
    padded = functional.pad(x.T.double(), (before, (taps - 1) * dilation - before))
    expected = functional.conv1d(padded, weight.double(), bias.double(), dilation=dilation).T + plus[:, :70]
    ours = net.convolve("layer", x.numpy(), before=before, dilation=dilation, plus=[plus.numpy()])[:, :70]
    assert snr_db(ours, expected.numpy()) > 78


@pytest.mark.parametrize(("inputs", "outputs"), [(32, 32), (22, 128), (128, 22), (32, 1)])
def test_a_narrow_layer_has_the_bits_of_one_that_is_padded_to_a_span(net, inputs, outputs):
    x, weight = torch.randn(101, inputs), torch.randn(outputs, inputs, 5)
    add_layer(net, weight)
    narrow = net.convolve("layer", x.numpy(), dilation=3)
    add_layer(net, functional.pad(weight, (0, 0, 0, -inputs % 64, 0, -outputs % 64)))
    wide = net.convolve("layer", functional.pad(x, (0, -inputs % 64)).numpy(), dilation=3)
    assert narrow.shape[1] == max(outputs, 32)
    assert np.array_equal(narrow, wide[:, : narrow.shape[1]])
    assert snr_db(narrow[:, :outputs], functional.conv1d(x.T, weight, padding="same", dilation=3).T.numpy()) > 78


@pytest.mark.parametrize(("channels", "as_winograd"), [(32, False), (128, False), (128, True)])
def test_a_long_input_has_the_same_bits_on_any_threads_and_instruction_set(net, channels, as_winograd):
    """One thread takes it in sections, and five round all of it first."""
    x, first, second = torch.randn(3, 3201, channels).numpy()
    add_layer(net, torch.randn(channels, channels, 7), torch.randn(channels), as_winograd=as_winograd)
    net.runtime.threads, other = 1, KernelLayers(net.weights, native.runtime(5))
    ours, theirs = (each.convolve("layer", x, leaky_relu(), dilation=3, plus=[first, second]) for each in (net, other))
    assert np.array_equal(ours, theirs)
    assert np.array_equal(ours, other.convolve("layer", x, leaky_relu(), dilation=3) + first + second)
    assert np.array_equal(net.moments(x), other.moments(x))


@pytest.mark.parametrize("as_winograd", [False, True])
@pytest.mark.parametrize(("taps", "dilation"), [(3, 1), (5, 2), (7, 12), (11, 5)])
def test_rows_within_a_layers_footprint_give_the_bits_of_a_whole_run(taps, dilation, as_winograd):
    net, x = KernelLayers({}, native.runtime(1)), torch.randn(400, 64).numpy()
    add_layer(net, torch.randn(64, 64, taps), as_winograd=as_winograd)
    whole, (reach, grid) = net.convolve("layer", x, dilation=dilation), net.footprint("layer", dilation)
    for row in range(150, 200):
        start = (row - reach) // grid * grid
        assert np.array_equal(
            net.convolve("layer", x[start : row + reach + 1], dilation=dilation)[row - start], whole[row]
        )


@pytest.mark.parametrize(("rate", "size"), [(2, 4), (8, 16), (5, 11), (3, 3)])
def test_a_transposed_convolution(net, rate, size):
    x, weight = torch.randn(9, 64), torch.randn(64, 64, size)
    add_layer(net, torch.from_numpy(packing.untranspose(weight.numpy(), rate)))
    expected = functional.conv_transpose1d(x.T, weight, stride=rate, padding=(size - rate) // 2).T
    assert snr_db(net.convolve("layer", x.numpy()).reshape(-1, 64), expected.numpy()) > 78


def test_a_variance_survives_a_mean_that_is_ten_thousand_times_the_spread(net):
    x = (torch.randn(1000, 70) + 1e4).numpy()
    np.testing.assert_allclose(net.moments(x), [x.mean(0, np.float64), x.var(0, np.float64)], rtol=1e-6)


def test_a_scale_and_shift_come_before_the_activation_and_leave_the_padding_zero(net):
    x, weight, (scale, shift) = torch.randn(20, 64), torch.randn(64, 64, 3), torch.randn(2, 64)
    add_layer(net, weight)
    ours = net.convolve("layer", x.numpy(), replace(leaky_relu(0.2), affine=(scale.numpy(), shift.numpy())))
    expected = functional.conv1d(functional.leaky_relu(x * scale + shift, 0.2).T, weight, padding=1).T
    assert snr_db(ours, expected.numpy()) > 78


@pytest.mark.parametrize("x", [np.zeros((4, 128), np.float32), np.zeros((4, 64))])
def test_an_array_of_the_wrong_size_or_type_never_reaches_c(net, x):
    add_layer(net, torch.eye(64))
    with pytest.raises(ValueError, match="the kernel needs"):
        net.convolve("layer", x)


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
    ours = net.convolve("layer", x.numpy(), dilation=dilation, plus=[plus.numpy()])
    assert snr_db(ours, expected.numpy()) > 78 - 10


@pytest.mark.parametrize("size", [0.01, 1, 30, 4e6])
def test_activations(net, size):
    x, gain, bias = (torch.randn(50, 128) + 0.3) * size, torch.randn(128), torch.randn(128)
    add_layer(net, torch.eye(128))
    net.weights |= {"norm.weight": gain.numpy(), "norm.bias": bias.numpy()}
    for activation, expected in [
        (GELU, functional.gelu(x.double())),
        (SILU, functional.silu(x)),
        (leaky_relu(0.1), functional.leaky_relu(x, 0.1)),
        (net.norm("norm", 1e-3), functional.layer_norm(x, (128,), gain, bias, 1e-3)),
        (net.normed_mish("norm"), functional.mish(functional.layer_norm(x, (128,), gain, bias))),
    ]:
        assert snr_db(net.convolve("layer", x.numpy(), activation), expected.numpy()) > 78, activation.kind
        assert snr_db(net.apply(activation, x.numpy()), expected.numpy()) > 80, activation.kind


def test_snake(net):
    x, alpha = torch.randn(50, 64) * 20, torch.rand(64) * 3 - 1
    add_layer(net, torch.eye(64))
    net.weights |= packing.pack_snake("act", alpha.numpy(), 1 / alpha.numpy())
    assert snr_db(net.convolve("layer", x.numpy(), net.snake("act")), (x + (x * alpha).sin() ** 2 / alpha).numpy()) > 78


@pytest.mark.parametrize("row", [torch.ones(64), torch.eye(64)[3], torch.full((64,), -1e9), torch.full((64,), 1e-9)])
def test_no_values_overflow_the_sums(net, row):
    add_layer(net, row.expand(64, 64))
    assert np.allclose(net.convolve("layer", row[None].numpy()), float(row @ row), rtol=1e-3, atol=0)


def test_a_nan_is_passed_on(net):
    add_layer(net, torch.randn(64, 64))
    x = torch.randn(2, 64)
    x[1, 7] = torch.nan
    assert np.isnan(net.convolve("layer", x.numpy())).all(1).tolist() == [False, True]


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
    assert (
        snr_db(net.attend(qkv.numpy(), (positions.numpy(), shift.numpy()) if relative else None), expected.numpy()) > 70
    )


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize(("block", "rows"), [(25, 51), (25, 113), (50, 100), (50, 183), (64, 130)])
def test_block_causal_attention_gives_the_same_bits_after_kept_blocks(net, block, rows, relative):
    qkv, positions, shift = torch.randn(rows, 384) * 1.5, torch.randn(2 * rows - 1, 128), torch.randn(128)
    q, k, v = qkv.double().view(rows, 3, 2, 64).permute(1, 2, 0, 3)
    scores, numbers = q @ k.mT, torch.arange(rows)
    if relative:
        terms = (q + shift.view(2, 1, 64)) @ positions.double().view(-1, 2, 64).permute(1, 2, 0)
        scores += terms.gather(2, (rows - 1 - numbers[:, None] + numbers).expand(2, -1, -1))
    scores.masked_fill_(numbers // block > numbers[:, None] // block, -math.inf)
    expected = ((scores / 8).softmax(-1) @ v).transpose(0, 1).flatten(1)

    def attend(start, end, earlier):
        distances = positions[rows - end : rows - 1 + end - start].numpy()
        return net.attend_blocks(
            qkv[start:end].numpy(), block, earlier, (distances, shift.numpy()) if relative else None
        )

    whole, _ = attend(0, rows, [])
    assert snr_db(whole, expected.numpy()) > 70
    first, kept = attend(0, block + 1, [])
    assert np.array_equal(first[:block], whole[:block])
    assert np.array_equal(attend(block, rows, [kept[:1]])[0], whole[block:])


@pytest.mark.parametrize("place", [0, 100, 199])
def test_attention_finds_a_key_that_outweighs_all_before_and_after_it(net, place):
    qkv = torch.randn(200, 192)
    qkv[:, 0], qkv[place, 64] = 1, 4e6
    assert snr_db(net.attend(qkv.numpy()), qkv[place, 128:].expand(200, 64).numpy()) > 70


@pytest.mark.parametrize("value", [math.inf, math.nan, -math.nan])
@pytest.mark.parametrize("column", [3, 64 + 3, 128 + 3])
def test_attention_passes_on_a_query_key_or_value_that_is_not_finite(net, column, value):
    qkv = torch.randn(70, 192)
    qkv[5, column] = value
    assert not np.isfinite(net.attend(qkv.numpy())[5]).all()
