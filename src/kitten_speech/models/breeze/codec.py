"""Qwen3-TTS's codec, which Breeze TTS 2 uses: Mimi's encoder, and a decoder from Qwen3-Omni's parts."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from transformers import MimiConfig, MimiModel
from transformers.initialization import no_init_weights
from transformers.models.qwen3_omni_moe import modeling_qwen3_omni_moe as omni
from transformers.models.qwen3_omni_moe.configuration_qwen3_omni_moe import Qwen3OmniMoeCode2WavConfig

from kitten_speech.models.breeze.networks import settings

FOLDER = "audio_tokenizer"
LEAST_USAGE = 1e-5


class _Codebook(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.cluster_usage = nn.Parameter(torch.ones(size))
        self.embedding_sum = nn.Parameter(torch.zeros(size, width))

    def forward(self, codes: Tensor) -> Tensor:
        return self.embedding_sum[codes] / self.cluster_usage[codes, None].clamp(min=LEAST_USAGE)


class _Quantizer(nn.Module):
    def __init__(self, codebooks: int, size: int, width: int) -> None:
        super().__init__()
        self.input_proj = nn.Conv1d(width, width // 2, 1, bias=False)  # for encoding, and so unused
        self.output_proj = nn.Conv1d(width // 2, width, 1, bias=False)
        layers = [nn.ModuleDict({"_codebook": _Codebook(size, width // 2)}) for _ in range(codebooks)]
        self.vq: Any = nn.ModuleDict({"layers": nn.ModuleList(layers)})

    def forward(self, codes: Tensor) -> Tensor:
        vectors = [layer["_codebook"](column) for layer, column in zip(self.vq["layers"], codes.T, strict=True)]
        projected: Tensor = self.output_proj(torch.stack(vectors).sum(dim=0).T[None])
        return projected


class Decoder(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        size = config["codebook_size"]
        width = config["codebook_dim"]
        latent = config["latent_dim"]
        rest = _Quantizer(config["num_quantizers"] - 1, size, width)
        self.quantizer = nn.ModuleDict({"rvq_first": _Quantizer(1, size, width), "rvq_rest": rest})
        self.pre_conv = omni.Qwen3OmniMoeCausalConvNet(width, latent, 3)
        transformer = omni.Qwen3OmniMoeCode2WavTransformerModel._from_config(Qwen3OmniMoeCode2WavConfig(**config))
        transformer.input_proj = nn.Linear(latent, config["hidden_size"])
        transformer.output_proj = nn.Linear(config["hidden_size"], latent)
        self.pre_transformer = transformer
        # Only the convolutions of this one are kept.
        wide = Qwen3OmniMoeCode2WavConfig(
            **{**config, "hidden_size": latent, "num_hidden_layers": 1, "codebook_size": 1}
        )
        vocoder = omni.Qwen3OmniMoeCode2Wav._from_config(wide)
        self.upsample = vocoder.upsample
        self.decoder = vocoder.decoder
        for module in self.modules():
            if isinstance(module, omni.Qwen3OmniMoeCausalTransConvNet):
                module.left_pad = 0  # Qwen3-Omni trims both ends, and this codec only the later one

    def forward(self, codes: Tensor, cache: Any = None) -> Tensor:
        """Decode from [frames, codebooks] to samples. `cache` has the transformer's earlier frames."""
        hidden = self.pre_conv(self.quantizer["rvq_first"](codes[:, :1]) + self.quantizer["rvq_rest"](codes[:, 1:]))
        transformer = self.pre_transformer
        inputs = transformer.input_proj(hidden.mT)
        outputs = transformer(inputs_embeds=inputs, past_key_values=cache, use_cache=cache is not None)
        hidden = transformer.output_proj(outputs.last_hidden_state).mT
        for block in [*(block for pair in self.upsample for block in pair), *self.decoder]:
            hidden = block(hidden)
        samples: Tensor = hidden[0, 0].clamp(-1, 1)
        return samples


def new_encoder(config: Mapping[str, Any]) -> Any:
    # The makers' version of transformers ignores the window, so clips over 10 s would otherwise get other codes.
    encoder = MimiModel(MimiConfig(**settings(config, sliding_window=config["max_position_embeddings"])))
    del encoder.decoder, encoder.decoder_transformer, encoder.upsample
    return encoder


def load_decoder(model_folder: Path, device: str) -> Decoder:
    with no_init_weights():
        decoder = Decoder(_config(model_folder)["decoder_config"])
    decoder.load_state_dict(_weights(model_folder, "decoder."), assign=True)
    return decoder.to(device).eval().requires_grad_(False)


def encode(model_folder: Path, samples: Tensor) -> Tensor:
    """Return a clip's codes, as [frames, codebooks]. The encoder is in memory for as long as this takes."""
    config = _config(model_folder)
    with no_init_weights():
        encoder = new_encoder(config["encoder_config"])
    encoder.load_state_dict(_weights(model_folder, "encoder."), assign=True)
    codes: Tensor = encoder.to(samples.device).eval().encode(samples[None, None]).audio_codes
    return codes[0, : config["encoder_valid_num_quantizers"]].T


def _config(model_folder: Path) -> Any:
    return json.loads((model_folder / FOLDER / "config.json").read_bytes())


def _weights(model_folder: Path, prefix: str) -> dict[str, Tensor]:
    with safe_open(model_folder / FOLDER / "model.safetensors", "pt") as file:
        names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118 (it is no mapping)
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}
