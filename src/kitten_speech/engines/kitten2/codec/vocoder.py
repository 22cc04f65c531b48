"""The HiFT vocoder: three stages raise the mel's rate and take in the source signal; an inverse STFT ends it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.engines.kitten2.codec.base import SAMPLES_PER_FRAME
from kitten_speech.engines.kitten2.codec.layers import Layers, leaky_relu
from kitten_speech.job import Poll

STAGES = (8, 5, 3)
FFT, HOP, BINS = 16, 4, 9
WINDOW_FRAMES = 256  # keeps the activations in the processor's cache, and memory flat
REACH_FRAMES = 16  # how far a sample's inputs lie to each side


def pitch(net: Layers, mel: Tensor) -> Tensor:
    """In float32, with kittenml's very operations: its error would add up in the phase."""
    x = mel[None]
    for index in range(0, 10, 2):
        x = functional.elu(functional.conv1d(x, *net.plain(f"mel2wav.f0_predictor.condnet.{index}"), padding=1))
    weight, bias = net.plain("mel2wav.f0_predictor.classifier")
    return functional.linear(x.transpose(1, 2), weight.clone(), bias).abs().flatten()


def vocode(net: Layers, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
    frames, pieces = mel.shape[1], []
    size = math.ceil(frames / math.ceil(frames / WINDOW_FRAMES))
    for start in range(0, frames, size):
        low, high = max(start - REACH_FRAMES, 0), start + size + REACH_FRAMES
        wave = _window(net, mel[:, low:high], source[low * SAMPLES_PER_FRAME : high * SAMPLES_PER_FRAME], poll)
        pieces.append(wave[(start - low) * SAMPLES_PER_FRAME :][: size * SAMPLES_PER_FRAME])
    return torch.cat(pieces)


def _window(net: Layers, mel: Tensor, source: Tensor, poll: Poll) -> Tensor:
    window = torch.hann_window(FFT)
    spectrum = torch.stft(source, FFT, HOP, window=window, return_complex=True).T
    excitation = torch.cat([spectrum.real, spectrum.imag], 1)
    x = net.convolve("mel2wav.conv_pre", mel.T)
    for stage, rate in enumerate(STAGES):
        x = net.convolve(f"mel2wav.ups.{stage}", x, leaky_relu(0.1)).view(len(x) * rate, -1)
        stride = math.prod(STAGES[stage + 1 :])
        if stride == 1:  # a centred STFT has one more frame
            x = torch.cat([x[1:2], x])
        weight, bias = net.plain(f"mel2wav.source_downs.{stage}")
        taps = functional.pad(excitation, (0, 0, stride // 2, stride // 2)).unfold(0, weight.shape[2], stride)
        x += _residual(
            net, f"source_resblocks.{stage}", functional.linear(taps.flatten(1), weight.flatten(1), bias), poll
        )
        first, second, third = (_residual(net, f"resblocks.{3 * stage + index}", x, poll) for index in range(3))
        x = first.add_(second).add_(third).div_(3)
    x = net.convolve("mel2wav.conv_post", x, leaky_relu())[:, : 2 * BINS].T.contiguous()
    magnitude, phase = x[:BINS].exp().clamp(max=100), x[BINS:].sin()
    spectrum = torch.complex(magnitude * phase.cos(), magnitude * phase.sin())
    return torch.istft(spectrum, FFT, HOP, window=window).clamp(-0.99, 0.99)


def _residual(net: Layers, block: str, x: Tensor, poll: Poll) -> Tensor:
    poll()
    name = f"mel2wav.{block}"
    for index, dilation in enumerate((1, 3, 5)):
        hidden = net.convolve(f"{name}.convs1.{index}", x, net.snake(f"{name}.activations1.{index}"), dilation=dilation)
        x = net.convolve(f"{name}.convs2.{index}", hidden, net.snake(f"{name}.activations2.{index}"), plus=x)
    return x
