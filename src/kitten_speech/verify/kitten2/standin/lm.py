"""A random ternary Qwen3 that stays among the audio tokens and stops at about the length of real speech.

Two residual dimensions are reserved, and no other weight writes to them:
- KIND is positive in audio rows and negative in text rows. The tied head then favours audio after audio.
- BALANCE is KIND's mean over the context, computed by one head with zero queries. It crosses zero at
  AUDIO_PER_TEXT audio tokens per text token, and the speech_end row reads it.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

KIND, BALANCE = 0, 1
AUDIO_PER_TEXT = 3.875  # exact in bfloat16; with the tokenizer here, about 1.8 audio tokens a character
GROUP = 128
HEAD_DIM = 128
VOCABULARY = 158_241
SPEAKER_DIM = 512
TOKEN_MAP = {
    "audio_id_base": 151675,
    "num_audio_tokens": 6561,
    "speech_start_id": 151669,
    "speech_end_id": 151670,
    "text_start_id": 151671,
    "text_end_id": 151672,
    "start_id": 151673,
    "stop_id": 151674,
    "final_seg_id": 158236,
    "reference_speech_start_id": 158237,
    "reference_speech_end_id": 158238,
    "reference_text_start_id": 158239,
    "reference_text_end_id": 158240,
}


@dataclass(frozen=True)
class Shape:
    hidden: int
    mlp: int
    layers: int
    heads: int
    kv_heads: int


SHAPES = {"tiny": Shape(256, 768, 2, 4, 2), "full": Shape(2048, 6144, 28, 16, 8)}


def lm_config(shape: Shape) -> dict[str, Any]:
    return {
        "architectures": ["Qwen3ForCausalLM"],
        "model_type": "qwen3",
        "dtype": "bfloat16",
        "vocab_size": VOCABULARY,
        "hidden_size": shape.hidden,
        "intermediate_size": shape.mlp,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "head_dim": HEAD_DIM,
        "max_position_embeddings": 40960,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1_000_000,
        "tie_word_embeddings": True,
    }


def lm_state(shape: Shape) -> dict[str, Tensor]:
    """Draw the weights from torch's global generator."""
    state = {"model.embed_tokens.weight": _embedding(shape.hidden)}
    for index in range(shape.layers):
        state |= {f"model.layers.{index}.{name}.weight": tensor for name, tensor in _layer(shape, index).items()}
    # Random signs keep a token's own embedding from voting for a repeat through the tied head.
    final = torch.randn(shape.hidden).sign() * 2.5 / shape.hidden**0.5
    final[KIND], final[BALANCE] = 10, 32
    speaker_gain = torch.ones(shape.hidden)
    speaker_gain[[KIND, BALANCE]] = 0
    state |= {
        "model.norm.weight": final,
        "spk_proj.0.weight": torch.randn(shape.hidden, SPEAKER_DIM),
        "spk_proj.0.bias": torch.randn(shape.hidden) * 0.1,
        "spk_proj.1.weight": speaker_gain,
        "spk_proj.1.bias": torch.randn(shape.hidden) * 0.1 * speaker_gain,
    }
    return {name: tensor.bfloat16() for name, tensor in state.items()}


def _embedding(hidden: int) -> Tensor:
    first_audio = TOKEN_MAP["audio_id_base"]
    start, end = TOKEN_MAP["speech_start_id"], TOKEN_MAP["speech_end_id"]
    kind = torch.full((VOCABULARY,), -AUDIO_PER_TEXT)
    kind[first_audio : first_audio + TOKEN_MAP["num_audio_tokens"]] = 1
    kind[start] = 1
    rows = torch.randn(VOCABULARY, hidden)
    rows[:, [KIND, BALANCE]] = 0
    rows *= ((hidden - kind**2).sqrt() / rows.norm(dim=1))[:, None]  # unit RMS, so that the norm leaves KIND alone
    rows[:, KIND] = kind
    rows[start] *= 0.25  # it leads into audio, and is too faint to be sampled itself
    rows[end] = 0
    rows[end, KIND], rows[end, BALANCE] = 1, 20
    return rows.bfloat16()


def _layer(shape: Shape, index: int) -> dict[str, Tensor]:
    queries, keys = shape.heads * HEAD_DIM, shape.kv_heads * HEAD_DIM
    output_gain = 1.5 / shape.layers**0.5  # the residual ends at the same size, whatever the depth
    layer = {
        "input_layernorm": _gain(shape.hidden),
        "post_attention_layernorm": _gain(shape.hidden),
        "self_attn.q_norm": _gain(HEAD_DIM) * 1.5,
        "self_attn.k_norm": _gain(HEAD_DIM),
        "self_attn.q_proj": _ternary(queries, shape.hidden),
        "self_attn.k_proj": _ternary(keys, shape.hidden),
        "self_attn.v_proj": _ternary(keys, shape.hidden),
        "self_attn.o_proj": _ternary(shape.hidden, queries, output_gain),
        "mlp.gate_proj": _ternary(shape.mlp, shape.hidden),
        "mlp.up_proj": _ternary(shape.mlp, shape.hidden),
        "mlp.down_proj": _ternary(shape.hidden, shape.mlp, output_gain),
    }
    layer["self_attn.o_proj"][[KIND, BALANCE]] = 0
    layer["mlp.down_proj"][[KIND, BALANCE]] = 0
    if index == 0:  # its first head attends to all positions alike, and writes their mean KIND to BALANCE
        layer["input_layernorm"][KIND] = 1
        layer["self_attn.q_proj"][:HEAD_DIM] = 0
        layer["self_attn.v_proj"][0] = 0
        layer["self_attn.v_proj"][0, KIND] = 1
        layer["self_attn.o_proj"][BALANCE, 0] = 1
    return layer


def _gain(size: int) -> Tensor:
    return 1 + 0.1 * torch.randn(size)


def _ternary(rows: int, columns: int, gain: float = 1.0) -> Tensor:
    trits = torch.randint(-1, 2, (rows, columns // GROUP, GROUP), dtype=torch.int8)
    scales = (0.5 + torch.rand(rows, columns // GROUP, 1)) * gain * (1.5 / columns) ** 0.5
    return trits.mul(scales.bfloat16()).reshape(rows, columns)
