"""The flow: a conformer encodes the tokens, and an estimator moves noise to the mel in two steps."""

import math

from kitten_speech.core.job import Poll
from kitten_speech.kernels.layers import GELU, SILU, leaky_relu
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, MELS
from kitten_speech.models.kitten2.codec.context import Context, Contexts
from kitten_speech.models.kitten2.codec.layers import Array, CodecLayers

ENCODER = "flow.encoder"
ESTIMATOR = "flow.decoder.estimator"
STEPS = 2
ENCODER_PASSES = TOKEN_PASS, FRAME_PASS = "tokens", "frames"  # only these have the rows of the look-ahead
TOKEN_BLOCKS, FRAME_BLOCKS = 6, 4  # of the conformer, before and after it repeats each token as frames
CONFORMER_EPS = 1e-12
MIDDLE_LEVELS = 12
BLOCKS_PER_LEVEL = 4


def network(
    net: CodecLayers, tokens: Array, voice: Array, noise: Array, poll: Poll, contexts: Contexts | None = None
) -> Array:
    """Return the mel, as [frames, MELS] like `noise`. Tokens past those frames are look-ahead, for the encoder alone.

    A row of `voice` is the speaker, and the prompt's mel while that lasts. Without `contexts`, attention is full.
    """
    context_of = contexts or (lambda name, rows_per_token: Context(net))
    x = _encode_tokens(context_of(TOKEN_PASS, 1), tokens, poll)
    content = _encode_frames(context_of(FRAME_PASS, FRAMES_PER_TOKEN), x, poll)[: len(noise)]
    mel = noise
    for step in range(STEPS):
        x = net.xp.concatenate([mel, content, voice], 1)
        mel = mel + _estimate(context_of(f"step {step}", FRAMES_PER_TOKEN), x, step, poll) / STEPS
    return mel


def _encode_tokens(context: Context, tokens: Array, poll: Poll) -> Array:
    net = context.net
    x = _embed(net, f"{ENCODER}.embed", net.weights["flow.input_embedding.weight"][tokens])
    ahead = net.convolve(f"{ENCODER}.pre_lookahead_layer.conv1", x, before=0)
    x = x + context.convolve(f"{ENCODER}.pre_lookahead_layer.conv2", ahead, 2, leaky_relu())
    return _conformer(context, f"{ENCODER}.encoders", TOKEN_BLOCKS, x, poll)


def _encode_frames(context: Context, x: Array, poll: Poll) -> Array:
    net = context.net
    x = net.xp.stack([x] * FRAMES_PER_TOKEN, 1).reshape(-1, x.shape[1])
    x = context.convolve(f"{ENCODER}.up_layer.conv", x, 4)
    x = _embed(net, f"{ENCODER}.up_embed", x)
    x = _conformer(context, f"{ENCODER}.up_encoders", FRAME_BLOCKS, x, poll)
    x = net.linear("flow.encoder_proj", x, net.norm(f"{ENCODER}.after_norm"))
    return x[:, :MELS]


def _embed(net: CodecLayers, name: str, x: Array) -> Array:
    x = net.linear(f"{name}.out.0", x)
    x = net.apply(net.norm(f"{name}.out.1"), x)
    return x * math.sqrt(x.shape[1])


def _conformer(context: Context, name: str, blocks: int, x: Array, poll: Poll) -> Array:
    positions = _relative_positions(context, len(x))
    for index in range(blocks):
        poll()
        x = _conformer_block(context, f"{name}.{index}", x, positions)
    return x


def _relative_positions(context: Context, rows: int) -> Array:
    """Return sines and cosines, interleaved, for each distance from one of `rows` back to a key, the largest first."""
    net, xp = context.net, context.net.xp
    angles = context.distances(rows)[:, None] * net.weights[f"{ENCODER}.frequencies"]
    return xp.stack([xp.sin(angles), xp.cos(angles)], 2).reshape(len(angles), -1)


def _conformer_block(context: Context, name: str, x: Array, positions: Array) -> Array:
    net = context.net
    qkv = net.linear(f"{name}.self_attn.qkv", x, net.norm(f"{name}.norm_mha", CONFORMER_EPS))
    position_keys = net.linear(f"{name}.self_attn.linear_pos", positions)
    attended = context.attend(name, qkv, (position_keys, net.weights[f"{name}.self_attn.shift"]))
    x = net.linear(f"{name}.self_attn.linear_out", attended, plus=[x])

    hidden = net.linear(f"{name}.feed_forward.w_1", x, net.norm(f"{name}.norm_ff", CONFORMER_EPS))
    return net.linear(f"{name}.feed_forward.w_2", hidden, SILU, plus=[x])


def _estimate(context: Context, x: Array, step: int, poll: Poll) -> Array:
    """Return the velocity, from a U-Net with one level down and one up, all at the frames' rate."""
    net = context.net
    skip = _level(context, f"{ESTIMATOR}.down_blocks.0", x, step, poll)
    x = context.convolve(f"{ESTIMATOR}.down_blocks.0.2", skip, 2)
    for index in range(MIDDLE_LEVELS):
        x = _level(context, f"{ESTIMATOR}.mid_blocks.{index}", x, step, poll)
    x = _level(context, f"{ESTIMATOR}.up_blocks.0", net.xp.concatenate([x, skip], 1), step, poll)
    x = context.convolve(f"{ESTIMATOR}.up_blocks.0.2", x, 2)

    x = _causal_block(context, f"{ESTIMATOR}.final_block", x)
    x = net.linear(f"{ESTIMATOR}.final_proj", x)
    return x[:, :MELS]


def _level(context: Context, name: str, x: Array, step: int, poll: Poll) -> Array:
    x = _residual_block(context, f"{name}.0", x, step)
    for index in range(BLOCKS_PER_LEVEL):
        poll()
        x = _transformer_block(context, f"{name}.1.{index}", x)
    return x


def _residual_block(context: Context, name: str, x: Array, step: int) -> Array:
    hidden = _causal_block(context, f"{name}.block1", x)
    hidden += context.net.weights[f"{name}.time"][step]
    hidden = _causal_block(context, f"{name}.block2", hidden)
    return context.net.linear(f"{name}.res_conv", x, plus=[hidden])


def _causal_block(context: Context, name: str, x: Array) -> Array:
    x = context.convolve(f"{name}.block.0", x, 2)
    return context.net.apply(context.net.normed_mish(f"{name}.block.2"), x)


def _transformer_block(context: Context, name: str, x: Array) -> Array:
    net = context.net
    qkv = net.linear(f"{name}.attn1.qkv", x, net.norm(f"{name}.norm1"))
    x = net.linear(f"{name}.attn1.to_out.0", context.attend(name, qkv), plus=[x])

    hidden = net.linear(f"{name}.ff.net.0.proj", x, net.norm(f"{name}.norm3"))
    return net.linear(f"{name}.ff.net.2", hidden, GELU, plus=[x])
