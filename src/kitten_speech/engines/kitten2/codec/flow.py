"""The flow: a conformer encodes the tokens, and an estimator moves noise to the mel in two steps.

There is one sequence and no padding, so there are no masks.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.engines.kitten2.codec.base import FRAMES_PER_TOKEN, MELS
from kitten_speech.engines.kitten2.codec.layers import GELU, SILU, Layers, leaky_relu
from kitten_speech.engines.kitten2.conditioning import Conditioning
from kitten_speech.job import Poll

ENCODER = "flow.encoder"
ESTIMATOR = "flow.decoder.estimator"
STEPS = 2


def flow(net: Layers, voice: Conditioning, codes: Sequence[int], noise: Tensor, poll: Poll) -> Tensor:
    tokens = torch.tensor([*voice.prompt_tokens.tolist(), *codes])
    content = _encode(net, net.weights["flow.input_embedding.weight"][tokens], poll)
    x_vector = functional.normalize(torch.tensor(voice.x_vector), dim=0)
    speaker = functional.linear(x_vector, *net.plain("flow.spk_embed_affine_layer")).expand(len(content), MELS)
    prompt = functional.pad(torch.tensor(voice.prompt_mel), (0, 0, 0, len(content) - len(voice.prompt_mel)))
    x = noise.T
    for step in range(STEPS):
        x = x + _estimate(net, torch.cat([x, content, speaker, prompt], 1), step, poll) / STEPS
    return x[len(voice.prompt_mel) :].T.contiguous()


def _encode(net: Layers, x: Tensor, poll: Poll) -> Tensor:
    x = _embed(net, f"{ENCODER}.embed", x)
    ahead = net.convolve(f"{ENCODER}.pre_lookahead_layer.conv1", x, before=0)
    x = net.convolve(f"{ENCODER}.pre_lookahead_layer.conv2", ahead, leaky_relu(), before=2, plus=x)
    x = _conformer(net, f"{ENCODER}.encoders", 6, x, poll)
    x = net.convolve(f"{ENCODER}.up_layer.conv", x.repeat_interleave(FRAMES_PER_TOKEN, 0), before=4)
    x = _conformer(net, f"{ENCODER}.up_encoders", 4, _embed(net, f"{ENCODER}.up_embed", x), poll)
    return net.convolve("flow.encoder_proj", x, net.norm(f"{ENCODER}.after_norm"))[:, :MELS]


def _embed(net: Layers, name: str, x: Tensor) -> Tensor:
    return net.apply(net.norm(f"{name}.out.1"), net.convolve(f"{name}.out.0", x)) * math.sqrt(x.shape[1])


def _conformer(net: Layers, stack: str, depth: int, x: Tensor, poll: Poll) -> Tensor:
    rows, width = x.shape
    angles = torch.arange(rows - 1, -rows, -1)[:, None] * (torch.arange(0, width, 2) * -(math.log(1e4) / width)).exp()
    distances = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
    for name in (f"{stack}.{index}" for index in range(depth)):
        poll()
        qkv = net.convolve(f"{name}.self_attn.qkv", x, net.norm(f"{name}.norm_mha", 1e-12))
        relative = net.convolve(f"{name}.self_attn.linear_pos", distances), net.weights[f"{name}.self_attn.shift"]
        x = net.convolve(f"{name}.self_attn.linear_out", net.attend(qkv, relative), plus=x)
        hidden = net.convolve(f"{name}.feed_forward.w_1", x, net.norm(f"{name}.norm_ff", 1e-12))
        x = net.convolve(f"{name}.feed_forward.w_2", hidden, SILU, plus=x)
    return x


def _estimate(net: Layers, x: Tensor, step: int, poll: Poll) -> Tensor:
    skip = _level(net, f"{ESTIMATOR}.down_blocks.0", x, step, poll)
    x = net.convolve(f"{ESTIMATOR}.down_blocks.0.2", skip, before=2)
    for index in range(12):
        x = _level(net, f"{ESTIMATOR}.mid_blocks.{index}", x, step, poll)
    x = _level(net, f"{ESTIMATOR}.up_blocks.0", torch.cat([x, skip], 1), step, poll)
    x = _causal_block(net, f"{ESTIMATOR}.final_block", net.convolve(f"{ESTIMATOR}.up_blocks.0.2", x, before=2))
    return net.convolve(f"{ESTIMATOR}.final_proj", x)[:, :MELS]


def _level(net: Layers, level: str, x: Tensor, step: int, poll: Poll) -> Tensor:
    """A residual block, then four transformer blocks."""
    hidden = _causal_block(net, f"{level}.0.block1", x).add_(net.weights[f"{level}.0.time"][step])
    x = net.convolve(f"{level}.0.res_conv", x, plus=_causal_block(net, f"{level}.0.block2", hidden))
    for name in (f"{level}.1.{index}" for index in range(4)):
        poll()
        attended = net.attend(net.convolve(f"{name}.attn1.qkv", x, net.norm(f"{name}.norm1")))
        x = net.convolve(f"{name}.attn1.to_out.0", attended, plus=x)
        hidden = net.convolve(f"{name}.ff.net.0.proj", x, net.norm(f"{name}.norm3"))
        x = net.convolve(f"{name}.ff.net.2", hidden, GELU, plus=x)
    return x


def _causal_block(net: Layers, name: str, x: Tensor) -> Tensor:
    return net.apply(net.normed_mish(f"{name}.block.2"), net.convolve(f"{name}.block.0", x, before=2))
