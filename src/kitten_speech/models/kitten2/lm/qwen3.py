"""The Qwen3 forward pass on rows of tokens. Positions are tensors, and nothing is read back to the host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Generic, Protocol, Self, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.core.job import Poll
from kitten_speech.models.kitten2.weights.tensor_file import FileRows

PREFILL_TOKENS = 32  # between two polls; their activations also fit a core's cache
EMBEDDING = "model.embed_tokens.weight"
# The only values of these settings that this forward pass implements. A config may also leave them out.
SUPPORTED = {
    "rope_type": "default",
    "attention_bias": False,
    "use_sliding_window": False,
    "hidden_act": "silu",
    "tie_word_embeddings": True,
    "model_type": "qwen3",
}
Cache = TypeVar("Cache", contravariant=True)


@dataclass(frozen=True)
class Config:
    """The fields of transformers' Qwen3Config that we need. Importing that class would take seconds."""

    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    rms_norm_eps: float
    rope_theta: float

    @classmethod
    def parse(cls, config: Mapping[str, Any]) -> Self:
        """Raises ValueError for a model that this forward pass would get wrong."""
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        flat = {**config, **rope}
        for key, supported in SUPPORTED.items():
            if flat.get(key, supported) != supported:
                raise ValueError(f"its config has another {key}")
        names = [field.name for field in fields(cls)]
        for name in names:
            if name not in flat:
                raise ValueError(f"its config has no {name}")
        return cls(**{name: flat[name] for name in names})


@dataclass(frozen=True)
class Layer:
    index: int
    attention_gain: Tensor
    qkv: Tensor
    q_gain: Tensor
    k_gain: Tensor
    out: Tensor
    mlp_gain: Tensor
    gate_up: Tensor
    down: Tensor


class Ops(Protocol[Cache]):
    """The arithmetic, on rows of tokens. Each implementation has its own layout for matrices and for the cache."""

    dtype: torch.dtype
    device: torch.device

    def norm(self, x: Tensor, gain: Tensor) -> Tensor: ...

    def linear(self, x: Tensor, matrix: Tensor) -> Tensor: ...

    def attend(self, qkv: Tensor, layer: Layer, cache: Cache, positions: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        """Store the keys and values at `positions`, and attend to everything up to each."""

    def swiglu(self, gate_up: Tensor) -> Tensor: ...

    def head(self, x: Tensor, rows: Tensor) -> Tensor:
        """Each token's float32 logits for these rows of the embedding."""


class Qwen3(Generic[Cache]):
    def __init__(
        self,
        config: Config,
        ops: Ops[Cache],
        tensor: Callable[[str], Tensor],
        matrix: Callable[[list[str]], Tensor],
        embedding: FileRows | None = None,
    ) -> None:
        """`tensor` reads a dense weight by name; `matrix` stacks the named linear weights in the layout of `ops`."""

        def dense(name: str) -> Tensor:
            return tensor(name).to(ops.device, ops.dtype, copy=True)

        def layer(index: int) -> Layer:
            prefix = f"model.layers.{index}"
            return Layer(
                index=index,
                attention_gain=dense(f"{prefix}.input_layernorm.weight"),
                qkv=matrix([f"{prefix}.self_attn.{part}_proj.weight" for part in "qkv"]),
                q_gain=dense(f"{prefix}.self_attn.q_norm.weight"),
                k_gain=dense(f"{prefix}.self_attn.k_norm.weight"),
                out=matrix([f"{prefix}.self_attn.o_proj.weight"]),
                mlp_gain=dense(f"{prefix}.post_attention_layernorm.weight"),
                gate_up=matrix([f"{prefix}.mlp.{part}_proj.weight" for part in ("gate", "up")]),
                down=matrix([f"{prefix}.mlp.down_proj.weight"]),
            )

        self.config, self.ops = config, ops
        self.embedding = embedding or tensor(EMBEDDING)  # not copied: a request reads few of its rows
        self.layers = [layer(index) for index in range(config.num_hidden_layers)]
        self.final_gain = dense("model.norm.weight")
        self.speaker_head = [dense(f"spk_proj.{index}.{part}") for index in (0, 1) for part in ("weight", "bias")]
        exponents = torch.arange(0, config.head_dim, 2, dtype=torch.float32) / config.head_dim
        self.frequencies = (1 / config.rope_theta**exponents).to(ops.device)

    def embed(self, tokens: list[int]) -> Tensor:
        rows = self.embedding.index_select(0, torch.tensor(tokens, dtype=torch.long, device=self.embedding.device))
        return rows.to(self.ops.device, self.ops.dtype)

    def embed_prefix(self, speaker: Tensor, tokens: list[int]) -> Tensor:
        """The start of a prompt, where the projected speaker embedding takes the place of the first token."""
        weight, bias, gain, shift = self.speaker_head
        projected = functional.linear(speaker.to(weight), weight, bias)
        first = functional.layer_norm(projected, gain.shape, gain, shift)
        return torch.cat([first, self.embed(tokens[1:])])

    def rotation(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The cosines and sines of each position's rotary angles."""
        angles = positions[:, None] * self.frequencies
        return angles.cos().to(self.ops.dtype), angles.sin().to(self.ops.dtype)

    def forward(self, x: Tensor, positions: Tensor, cache: Cache) -> Tensor:
        """Each token's hidden state after the last layer."""
        ops = self.ops
        cos, sin = self.rotation(positions)
        for layer in self.layers:
            qkv = ops.linear(ops.norm(x, layer.attention_gain), layer.qkv)
            x = x + ops.linear(ops.attend(qkv, layer, cache, positions, cos, sin), layer.out)
            gate_up = ops.linear(ops.norm(x, layer.mlp_gain), layer.gate_up)
            x = x + ops.linear(ops.swiglu(gate_up), layer.down)
        return x

    def prefill(self, x: Tensor, start: int, cache: Cache, poll: Poll) -> Tensor:
        """Run one sequence's tokens from position `start` on, and return the last one's hidden state as a row."""
        positions = torch.arange(start, start + len(x), device=x.device)
        for rows, row_positions in zip(x.split(PREFILL_TOKENS), positions.split(PREFILL_TOKENS), strict=True):
            poll()
            hidden = self.forward(rows, row_positions, cache)
        return hidden[-1:]

    def logits(self, hidden: Tensor, head: Tensor) -> Tensor:
        return self.ops.head(self.ops.norm(hidden, self.final_gain), head)
