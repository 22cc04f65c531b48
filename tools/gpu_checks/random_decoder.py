"""Random weights for the flow and the vocoder, under their published names and in their published shapes."""

import math

import torch

from kitten_speech.models.kitten2.codec import flow, vocoder
from kitten_speech.models.kitten2.codec.base import MELS
from kitten_speech.models.kitten2.codec.flow import ENCODER, ESTIMATOR
from kitten_speech.models.kitten2.codec.layers import BINS, HEAD_SIZE
from kitten_speech.models.kitten2.codec.source import HARMONICS
from kitten_speech.models.kitten2.voice.conditioning import CODEBOOK, X_VECTOR

CONFORMER_WIDTH, ESTIMATOR_WIDTH, ATTENTION_WIDTH, TIME_WIDTH, VOCODER_WIDTH = 512, 256, 512, 1024, 512

State = dict[str, torch.Tensor]


def random_decoder() -> State:
    torch.manual_seed(0)
    builder = _Builder()
    builder.encoder()
    builder.estimator()
    builder.vocoder()
    return builder.state


class _Builder:
    def __init__(self) -> None:
        self.state: State = {}

    def layer(self, name: str, *shape: int, bias: bool = True) -> None:
        """`shape` is the outputs, the inputs, and for a convolution the taps."""
        bound = math.prod(shape[1:]) ** -0.5
        self.state[f"{name}.weight"] = torch.empty(shape).uniform_(-bound, bound)
        if bias:
            self.state[f"{name}.bias"] = torch.empty(shape[0]).uniform_(-bound, bound)

    def norm(self, name: str, width: int) -> None:
        self.state |= {f"{name}.weight": 1 + 0.1 * torch.randn(width), f"{name}.bias": 0.1 * torch.randn(width)}

    def encoder(self) -> None:
        width = CONFORMER_WIDTH
        self.state["flow.input_embedding.weight"] = torch.randn(CODEBOOK, width)
        self.layer("flow.spk_embed_affine_layer", MELS, X_VECTOR)
        for name in ("embed", "up_embed"):
            self.layer(f"{ENCODER}.{name}.out.0", width, width)
            self.norm(f"{ENCODER}.{name}.out.1", width)
        for name, taps in (("pre_lookahead_layer.conv1", 4), ("pre_lookahead_layer.conv2", 3), ("up_layer.conv", 5)):
            self.layer(f"{ENCODER}.{name}", width, width, taps)
        for name, blocks in (("encoders", flow.TOKEN_BLOCKS), ("up_encoders", flow.FRAME_BLOCKS)):
            for index in range(blocks):
                self.conformer_block(f"{ENCODER}.{name}.{index}", width)
        self.norm(f"{ENCODER}.after_norm", width)
        self.layer("flow.encoder_proj", MELS, width)

    def conformer_block(self, name: str, width: int) -> None:
        for part in ("q", "k", "v", "out", "pos"):
            self.layer(f"{name}.self_attn.linear_{part}", width, width, bias=part != "pos")
        for part in "uv":
            self.state[f"{name}.self_attn.pos_bias_{part}"] = 0.1 * torch.randn(width // HEAD_SIZE, HEAD_SIZE)
        self.layer(f"{name}.feed_forward.w_1", 4 * width, width)
        self.layer(f"{name}.feed_forward.w_2", width, 4 * width)
        self.norm(f"{name}.norm_mha", width)
        self.norm(f"{name}.norm_ff", width)

    def estimator(self) -> None:
        width = ESTIMATOR_WIDTH
        self.layer(f"{ESTIMATOR}.time_mlp.linear_1", TIME_WIDTH, 4 * MELS)
        self.layer(f"{ESTIMATOR}.time_mlp.linear_2", TIME_WIDTH, TIME_WIDTH)
        self.layer(f"{ESTIMATOR}.time_embed_mixer", TIME_WIDTH, 2 * TIME_WIDTH, bias=False)
        for name, inputs in (("down_blocks.0", 4 * MELS), ("up_blocks.0", 2 * width)):
            self.level(f"{ESTIMATOR}.{name}", inputs, width)
            self.layer(f"{ESTIMATOR}.{name}.2", width, width, 3)
        for index in range(flow.MIDDLE_LEVELS):
            self.level(f"{ESTIMATOR}.mid_blocks.{index}", width, width)
        self.causal_block(f"{ESTIMATOR}.final_block", width, width)
        self.layer(f"{ESTIMATOR}.final_proj", MELS, width, 1)

    def level(self, name: str, inputs: int, width: int) -> None:
        self.layer(f"{name}.0.mlp.1", width, TIME_WIDTH)
        self.causal_block(f"{name}.0.block1", inputs, width)
        self.causal_block(f"{name}.0.block2", width, width)
        self.layer(f"{name}.0.res_conv", width, inputs, 1)
        for index in range(flow.BLOCKS_PER_LEVEL):
            block = f"{name}.1.{index}"
            for part in "qkv":
                self.layer(f"{block}.attn1.to_{part}", ATTENTION_WIDTH, width, bias=False)
            self.layer(f"{block}.attn1.to_out.0", width, ATTENTION_WIDTH)
            self.layer(f"{block}.ff.net.0.proj", 4 * width, width)
            self.layer(f"{block}.ff.net.2", width, 4 * width)
            self.norm(f"{block}.norm1", width)
            self.norm(f"{block}.norm3", width)

    def causal_block(self, name: str, inputs: int, width: int) -> None:
        self.layer(f"{name}.block.0", width, inputs, 3)
        self.norm(f"{name}.block.2", width)

    def vocoder(self) -> None:
        width = VOCODER_WIDTH
        for number in vocoder.PITCH_LAYERS:
            self.layer(f"mel2wav.f0_predictor.condnet.{number}", width, width if number else MELS, 3)
        self.layer("mel2wav.f0_predictor.classifier", 1, width)
        self.layer("mel2wav.m_source.l_linear", 1, HARMONICS)
        self.layer("mel2wav.conv_pre", width, MELS, 7)
        for stage, (up_taps, down_taps, source_taps) in enumerate([(16, 30, 7), (11, 6, 7), (7, 1, 11)]):
            width //= 2
            self.layer(f"mel2wav.ups.{stage}", 2 * width, width, up_taps)  # transposed, so the inputs come first
            self.state[f"mel2wav.ups.{stage}.bias"] = torch.zeros(width)
            self.layer(f"mel2wav.source_downs.{stage}", width, 2 * BINS, down_taps)
            self.residual_block(f"mel2wav.source_resblocks.{stage}", width, source_taps)
            for index, taps in enumerate((3, 7, 11)):
                self.residual_block(f"mel2wav.resblocks.{vocoder.BLOCKS_PER_STAGE * stage + index}", width, taps)
        self.layer("mel2wav.conv_post", 2 * BINS, width, 7)

    def residual_block(self, name: str, width: int, taps: int) -> None:
        for index in range(len(vocoder.DILATIONS)):
            for half in "12":
                self.layer(f"{name}.convs{half}.{index}", width, width, taps)
                self.state[f"{name}.activations{half}.{index}.alpha"] = 1 + 0.1 * torch.randn(width)
