"""The HiFT vocoder: three stages raise the mel's rate and take in the source signal; an inverse STFT ends it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.core.job import Poll
from kitten_speech.kernels.layers import leaky_relu
from kitten_speech.models.kitten2.codec.layers import BINS, CodecLayers
from kitten_speech.models.kitten2.codec.precision import default_precision

STAGES = (8, 5, 3)  # each stage's upsampling rate
BLOCKS_PER_STAGE = 3
DILATIONS = (1, 3, 5)
PITCH_LAYERS = (0, 2, 4, 6, 8)  # their numbers in the checkpoint, which counts the activations too
MAX_MAGNITUDE, MAX_SAMPLE = 100, 0.99
REACH_FRAMES = 16  # how far a sample's inputs lie to each side


def pitch(net: CodecLayers, mel: Tensor) -> Tensor:
    """Each frame's pitch in hertz, by kittenml's very operations and unpadded: an error would add up in the phase."""
    x = mel[None]
    with default_precision(mel.device):
        for number in PITCH_LAYERS:
            weight, bias = net.plain(f"mel2wav.f0_predictor.condnet.{number}")
            x = functional.elu(functional.conv1d(x, weight, bias, padding=1))
        weight, bias = net.plain("mel2wav.f0_predictor.classifier")
        aligned = weight.clone()  # as kittenml's is, which a BLAS's sums depend on
        return functional.linear(x.transpose(1, 2), aligned, bias).abs().flatten()


def network(net: CodecLayers, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
    """The samples of a mel of [frames, MELS]. They are as many as those of `source`."""
    source_spectrum = net.stft(source)
    x = net.convolve("mel2wav.conv_pre", mel)
    for stage in range(len(STAGES)):
        source_here = _source_at_stage(net, stage, source_spectrum)
        x = _residual_block(
            net, f"mel2wav.source_resblocks.{stage}", source_here, poll, plus=[_upsample(net, stage, x)]
        )
        x = _mean_of_blocks(net, stage, x, poll)
    x = net.convolve("mel2wav.conv_post", x, leaky_relu())

    log_magnitude, raw_phase = x[:, : 2 * BINS].T.contiguous().split(BINS)
    magnitude = log_magnitude.exp().clamp(max=MAX_MAGNITUDE)
    phase = raw_phase.sin()
    samples = net.inverse_stft(magnitude * phase.cos(), magnitude * phase.sin())
    return samples.clamp(-MAX_SAMPLE, MAX_SAMPLE)


def _upsample(net: CodecLayers, stage: int, x: Tensor) -> Tensor:
    side_by_side = net.convolve(f"mel2wav.ups.{stage}", x, leaky_relu(0.1))
    x = side_by_side.view(len(x) * STAGES[stage], -1)
    if stage == len(STAGES) - 1:
        x = torch.cat([x[1:2], x])  # a reflected row, because a centred STFT has one more
    return x


def _source_at_stage(net: CodecLayers, stage: int, spectrum: Tensor) -> Tensor:
    """A strided convolution brings the source's spectrum down to the stage's rate."""
    weight, bias = net.plain(f"mel2wav.source_downs.{stage}")
    stride = math.prod(STAGES[stage + 1 :])
    taps = weight.shape[2]
    padded = functional.pad(spectrum, (0, 0, stride // 2, stride // 2))
    windows = padded.unfold(0, taps, stride)
    return functional.linear(windows.flatten(1), weight.flatten(1), bias)


def _mean_of_blocks(net: CodecLayers, stage: int, x: Tensor, poll: Poll) -> Tensor:
    first = BLOCKS_PER_STAGE * stage
    total = _residual_block(net, f"mel2wav.resblocks.{first}", x, poll)
    for number in range(first + 1, first + BLOCKS_PER_STAGE):
        total = _residual_block(net, f"mel2wav.resblocks.{number}", x, poll, plus=[total])
    return total.div_(BLOCKS_PER_STAGE)


def _residual_block(net: CodecLayers, name: str, x: Tensor, poll: Poll, plus: Sequence[Tensor] = ()) -> Tensor:
    poll()
    for index, dilation in enumerate(DILATIONS):
        snake = net.snake(f"{name}.activations1.{index}")
        hidden = net.convolve(f"{name}.convs1.{index}", x, snake, dilation=dilation)
        snake = net.snake(f"{name}.activations2.{index}")
        x = net.convolve(f"{name}.convs2.{index}", hidden, snake, plus=[x, *plus] if dilation == DILATIONS[-1] else [x])
    return x
