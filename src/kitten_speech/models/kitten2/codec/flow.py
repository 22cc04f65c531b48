"""The flow: a conformer encodes the tokens, and an estimator moves noise to the mel in two steps."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.core.job import Poll
from kitten_speech.kernels.layers import GELU, SILU, leaky_relu
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, MELS
from kitten_speech.models.kitten2.codec.layers import CodecLayers
from kitten_speech.models.kitten2.codec.precision import default_precision
from kitten_speech.models.kitten2.voice.conditioning import Conditioning

ENCODER = "flow.encoder"
ESTIMATOR = "flow.decoder.estimator"
STEPS = 2
TOKEN_BLOCKS, FRAME_BLOCKS = 6, 4  # of the conformer, before and after it repeats each token as frames
CONFORMER_EPS = 1e-12
MIDDLE_LEVELS = 12
BLOCKS_PER_LEVEL = 4


def describe_voice(net: CodecLayers, voice: Conditioning, frames: int, device: torch.device) -> Tensor:
    """What the estimator is told of the voice in each frame: the speaker, and the prompt's mel while that lasts."""
    x_vector = functional.normalize(torch.tensor(voice.x_vector, device=device), dim=0)
    with default_precision(device):
        speaker = functional.linear(x_vector, *net.plain("flow.spk_embed_affine_layer"))
    prompt = torch.tensor(voice.prompt_mel, device=device)
    prompt = functional.pad(prompt, (0, 0, 0, frames - len(prompt)))
    return torch.cat([speaker.expand(frames, MELS), prompt], 1)


def network(net: CodecLayers, tokens: Tensor, voice: Tensor, noise: Tensor, poll: Poll) -> Tensor:
    """The mel of `tokens`, as [frames, MELS] like `noise`. `voice` is from `describe_voice`."""
    content = _encode(net, tokens, poll)
    mel = noise
    for step in range(STEPS):
        velocity = _estimate(net, torch.cat([mel, content, voice], 1), step, poll)
        mel = mel + velocity / STEPS
    return mel


def _encode(net: CodecLayers, tokens: Tensor, poll: Poll) -> Tensor:
    x = net.weights["flow.input_embedding.weight"].index_select(0, tokens)
    x = _embed(net, f"{ENCODER}.embed", x)
    ahead = net.convolve(f"{ENCODER}.pre_lookahead_layer.conv1", x, before=0)
    x = net.convolve(f"{ENCODER}.pre_lookahead_layer.conv2", ahead, leaky_relu(), before=2, plus=[x])
    x = _conformer(net, f"{ENCODER}.encoders", TOKEN_BLOCKS, x, poll)

    x = x.repeat_interleave(FRAMES_PER_TOKEN, 0)
    x = net.convolve(f"{ENCODER}.up_layer.conv", x, before=4)
    x = _embed(net, f"{ENCODER}.up_embed", x)
    x = _conformer(net, f"{ENCODER}.up_encoders", FRAME_BLOCKS, x, poll)
    x = net.linear("flow.encoder_proj", x, net.norm(f"{ENCODER}.after_norm"))
    return x[:, :MELS]


def _embed(net: CodecLayers, name: str, x: Tensor) -> Tensor:
    x = net.linear(f"{name}.out.0", x)
    x = net.apply(net.norm(f"{name}.out.1"), x)
    return x * math.sqrt(x.shape[1])


def _conformer(net: CodecLayers, name: str, blocks: int, x: Tensor, poll: Poll) -> Tensor:
    positions = _relative_positions(x)
    for index in range(blocks):
        poll()
        x = _conformer_block(net, f"{name}.{index}", x, positions)
    return x


def _relative_positions(x: Tensor) -> Tensor:
    """Sines and cosines, interleaved, for each distance between two rows of `x`, from the largest to its negative."""
    rows, width = x.shape
    distances = torch.arange(rows - 1, -rows, -1, device=x.device)
    frequencies = torch.exp(torch.arange(0, width, 2, device=x.device) * -(math.log(10_000) / width))
    angles = distances[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)


def _conformer_block(net: CodecLayers, name: str, x: Tensor, positions: Tensor) -> Tensor:
    qkv = net.linear(f"{name}.self_attn.qkv", x, net.norm(f"{name}.norm_mha", CONFORMER_EPS))
    position_keys = net.linear(f"{name}.self_attn.linear_pos", positions)
    attended = net.attend(qkv, (position_keys, net.weights[f"{name}.self_attn.shift"]))
    x = net.linear(f"{name}.self_attn.linear_out", attended, plus=[x])

    hidden = net.linear(f"{name}.feed_forward.w_1", x, net.norm(f"{name}.norm_ff", CONFORMER_EPS))
    return net.linear(f"{name}.feed_forward.w_2", hidden, SILU, plus=[x])


def _estimate(net: CodecLayers, x: Tensor, step: int, poll: Poll) -> Tensor:
    """A U-Net with one level down and one up, all at the frames' rate."""
    skip = _level(net, f"{ESTIMATOR}.down_blocks.0", x, step, poll)
    x = net.convolve(f"{ESTIMATOR}.down_blocks.0.2", skip, before=2)
    for index in range(MIDDLE_LEVELS):
        x = _level(net, f"{ESTIMATOR}.mid_blocks.{index}", x, step, poll)
    x = _level(net, f"{ESTIMATOR}.up_blocks.0", torch.cat([x, skip], 1), step, poll)
    x = net.convolve(f"{ESTIMATOR}.up_blocks.0.2", x, before=2)

    x = _causal_block(net, f"{ESTIMATOR}.final_block", x)
    x = net.linear(f"{ESTIMATOR}.final_proj", x)
    return x[:, :MELS]


def _level(net: CodecLayers, name: str, x: Tensor, step: int, poll: Poll) -> Tensor:
    x = _residual_block(net, f"{name}.0", x, step)
    for index in range(BLOCKS_PER_LEVEL):
        poll()
        x = _transformer_block(net, f"{name}.1.{index}", x)
    return x


def _residual_block(net: CodecLayers, name: str, x: Tensor, step: int) -> Tensor:
    hidden = _causal_block(net, f"{name}.block1", x)
    hidden += net.weights[f"{name}.time"][step]
    hidden = _causal_block(net, f"{name}.block2", hidden)
    return net.linear(f"{name}.res_conv", x, plus=[hidden])


def _causal_block(net: CodecLayers, name: str, x: Tensor) -> Tensor:
    x = net.convolve(f"{name}.block.0", x, before=2)
    return net.apply(net.normed_mish(f"{name}.block.2"), x)


def _transformer_block(net: CodecLayers, name: str, x: Tensor) -> Tensor:
    qkv = net.linear(f"{name}.attn1.qkv", x, net.norm(f"{name}.norm1"))
    x = net.linear(f"{name}.attn1.to_out.0", net.attend(qkv), plus=[x])

    hidden = net.linear(f"{name}.ff.net.0.proj", x, net.norm(f"{name}.norm3"))
    return net.linear(f"{name}.ff.net.2", hidden, GELU, plus=[x])
