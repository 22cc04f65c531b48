"""The HiFT vocoder: three stages raise the mel's rate and take in the source signal; an inverse STFT ends it."""

import math
from collections.abc import Sequence

from kitten_speech.core.job import Poll
from kitten_speech.kernels.layers import leaky_relu
from kitten_speech.models.kitten2.codec.base import SAMPLES_PER_FRAME
from kitten_speech.models.kitten2.codec.layers import BINS, FFT, HOP, Array, CodecLayers

STAGES = (8, 5, 3)  # each stage's upsampling rate
BLOCKS_PER_STAGE = 3
DILATIONS = (1, 3, 5)
PITCH_LAYERS = (0, 2, 4, 6, 8)  # their numbers in the checkpoint, which counts the activations too
MAX_MAGNITUDE, MAX_SAMPLE = 100, 0.99
REACH_FRAMES = 16  # how far a sample's inputs lie to each side
LATE_REACH_FRAMES = 4  # the part of that which comes after the first stage
PITCH_REACH_FRAMES = len(PITCH_LAYERS)


def pitch(net: CodecLayers, mel: Array) -> Array:
    """Return each frame's pitch in hertz. It is all float32, since an error would add up in the phase."""
    xp, x = net.xp, mel
    for number in PITCH_LAYERS:
        x = net.convolve_floats(f"mel2wav.f0_predictor.condnet.{number}", x, padding=1)
        x = xp.clip(x, 0, None) + xp.expm1(xp.clip(x, None, 0))  # ELU
    return xp.abs(net.convolve_floats("mel2wav.f0_predictor.classifier", x)[:, 0])


def network(net: CodecLayers, mel: Array, source: Array, poll: Poll, first_frame: int = 0) -> Array:
    """Return the samples of a mel of [frames, MELS], from `first_frame` on. `source` covers all its frames."""
    spectrum = net.convolve_floats("stft.forward", net.reflect(source, FFT // 2)[:, None], stride=HOP)
    x = _stage(net, 0, net.convolve("mel2wav.conv_pre", mel), spectrum, poll)
    # The later stages are most of the work, and need few of the frames before the first.
    dropped = max(first_frame - LATE_REACH_FRAMES, 0)
    x, spectrum = x[dropped * STAGES[0] :], spectrum[dropped * math.prod(STAGES) :]
    for stage in range(1, len(STAGES)):
        x = _stage(net, stage, x, spectrum, poll)
    x = net.convolve("mel2wav.conv_post", x, leaky_relu())

    xp = net.xp
    magnitude = xp.exp(xp.clip(x[:, :BINS], None, math.log(MAX_MAGNITUDE)))
    phase = xp.sin(x[:, BINS : 2 * BINS])
    samples = _inverse_stft(net, magnitude * xp.cos(phase), magnitude * xp.sin(phase))
    return xp.clip(samples[(first_frame - dropped) * SAMPLES_PER_FRAME :], -MAX_SAMPLE, MAX_SAMPLE)


def _stage(net: CodecLayers, stage: int, x: Array, spectrum: Array, poll: Poll) -> Array:
    stride = math.prod(STAGES[stage + 1 :])  # which brings the source's spectrum down to the stage's rate
    source = net.convolve_floats(f"mel2wav.source_downs.{stage}", spectrum, stride=stride, padding=stride // 2)
    x = _residual_block(net, f"mel2wav.source_resblocks.{stage}", source, poll, plus=[_upsample(net, stage, x)])
    return _mean_of_blocks(net, stage, x, poll)


def _upsample(net: CodecLayers, stage: int, x: Array) -> Array:
    side_by_side = net.convolve(f"mel2wav.ups.{stage}", x, leaky_relu(0.1))
    x = side_by_side.reshape(len(x) * STAGES[stage], -1)
    if stage == len(STAGES) - 1:
        x = net.xp.concatenate([x[1:2], x])  # a reflected row, because a centred STFT has one more
    return x


def _mean_of_blocks(net: CodecLayers, stage: int, x: Array, poll: Poll) -> Array:
    first = BLOCKS_PER_STAGE * stage
    total = _residual_block(net, f"mel2wav.resblocks.{first}", x, poll)
    for number in range(first + 1, first + BLOCKS_PER_STAGE):
        total = _residual_block(net, f"mel2wav.resblocks.{number}", x, poll, plus=[total])
    total /= BLOCKS_PER_STAGE
    return total


def _residual_block(net: CodecLayers, name: str, x: Array, poll: Poll, plus: Sequence[Array] = ()) -> Array:
    poll()
    for index, dilation in enumerate(DILATIONS):
        snake = net.snake(f"{name}.activations1.{index}")
        hidden = net.convolve(f"{name}.convs1.{index}", x, snake, dilation=dilation)
        snake = net.snake(f"{name}.activations2.{index}")
        x = net.convolve(f"{name}.convs2.{index}", hidden, snake, plus=[x, *plus] if dilation == DILATIONS[-1] else [x])
    return x


def _inverse_stft(net: CodecLayers, real: Array, imaginary: Array) -> Array:
    """Add up the overlapping windows. A channel of ones adds up their energy too, which is lower at the two ends."""
    xp = net.xp
    rows = xp.concatenate([real, imaginary, xp.ones_like(real[:, :1])], 1)
    sums = net.convolve_floats("stft.inverse", rows, padding=1)
    return (sums[:, :HOP] / xp.clip(sums[:, HOP:], 1e-11, None)).reshape(-1)
