"""Seeded random weights for Breeze TTS 2, in the published layout. The tensors that no code uses are left out."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from kitten_speech.engine.rng import preserve_rng_state
from kitten_speech.models.breeze import codec
from kitten_speech.models.breeze.networks import CODE_EMBEDDING, INDEX, Networks
from kitten_speech.models.breeze.published import FOLDER
from kitten_speech.verify.standin_pins import write_standin_pins

SHARD = "model-00001-of-00001.safetensors"
_MARKS = ["<pad>", "<eos>", "<bos>", "[S0]", "<ins_bos>", "<ins_eos>"]
_TINY_TEXT_VOCABULARY = 300
_TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16, "num_attention_heads": 2}
END_WEIGHT = 2.5  # makes the end of speech likely every few frames, so that tests are short


def build(root: Path, model: str, size: str, codec_size: str | None = None) -> None:
    """Write the stand-in. `codec_size` is by default `size`."""
    folder = root / FOLDER
    generator = torch.Generator().manual_seed(0)
    (folder / codec.FOLDER).mkdir(parents=True, exist_ok=True)
    _write_networks(folder, size, generator)
    _write_codec(folder / codec.FOLDER, codec_size or size, generator)
    _tokenizer().save(str(folder / "tokenizer.json"))
    write_standin_pins(root, [FOLDER])


def _write_networks(folder: Path, size: str, generator: torch.Generator) -> None:
    config = json.loads(Path(__file__).with_name("published-config.json").read_bytes())
    if size == "tiny":
        _shrink_networks(config)
    with no_init_weights(), preserve_rng_state():
        weights = _random_weights(Networks(config, torch.bfloat16), generator)
    weights["lm_head.weight"][-1] = 0
    if size == "tiny":
        _end_after_a_few_frames(weights)
    weights["lm_head.weight"] = weights["lm_head.weight"].bfloat16()
    save_file(weights, folder / SHARD)
    (folder / INDEX).write_text(json.dumps({"weight_map": dict.fromkeys(weights, SHARD)}))
    (folder / "config.json").write_text(json.dumps(config, indent=1))


def _end_after_a_few_frames(weights: dict[str, Tensor]) -> None:
    """Let the backbone's first channel mean "after a frame", and only that, so that no speech ends before it starts."""
    for name, tensor in weights.items():
        if name.startswith("backbone_model") and name.endswith(("o_proj.weight", "down_proj.weight")):
            tensor[0] = 0
    weights["text_encoder_proj.weight"][0] = 0
    weights[CODE_EMBEDDING][:, 0] = 0.125  # a frame sums 16 codes, which gives 2
    weights["lm_head.weight"][:, 0] = 0
    weights["lm_head.weight"][-1, 0] = END_WEIGHT


def _write_codec(folder: Path, size: str, generator: torch.Generator) -> None:
    config = json.loads(Path(__file__).with_name("published-codec-config.json").read_bytes())
    if size == "tiny":
        _shrink_codec(config)
    with no_init_weights(), preserve_rng_state():
        halves = {
            "decoder": codec.Decoder(config["decoder_config"]),
            "encoder": codec.new_encoder(config["encoder_config"]),
        }
    save_file(_random_weights(nn.ModuleDict(halves), generator), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config, indent=1))


def _random_weights(network: nn.Module, generator: torch.Generator) -> dict[str, Tensor]:
    """Draw the weights.

    Matrices keep a signal's level, and nothing is exactly 0 or 1, so that a tensor in the wrong place shows.
    """
    weights = network.state_dict()
    for name, tensor in weights.items():
        if name.endswith("initialized"):
            tensor.fill_(1)
        elif name.endswith(("embedding_sum", "embed_sum")):
            tensor.normal_(std=0.25, generator=generator)
        elif name.endswith("codebooks_head.weight"):
            tensor.normal_(std=tensor.shape[1] ** -0.5, generator=generator)
        elif tensor.ndim > 1:
            gain = 0.5 if name.startswith("decoder.decoder") else 1
            tensor.normal_(std=gain * tensor[0].numel() ** -0.5, generator=generator)
        else:
            is_a_factor = name.endswith(("norm.weight", "cluster_usage")) and not name.startswith("text_encoder")
            tensor.normal_(mean=1 if is_a_factor else 0, std=0.05, generator=generator)
    return weights


def _shrink_networks(config: dict[str, Any]) -> None:
    small = _TINY | {"num_key_value_heads": 1}
    config |= {"hidden_size": 64, "audio_embed_size": 64, "text_vocab_size": _TINY_TEXT_VOCABULARY}
    config["backbone_config"] |= small | {"hidden_size": 64}
    config["depth_decoder_config"] |= small | {"backbone_hidden_size": 64, "audio_embed_size": 64}
    text = config["text_encoder_config"]
    text |= small | {"num_hidden_layers": 6, "layer_types": text["layer_types"][:6], "query_pre_attn_scalar": 16}
    text |= {"vocab_size": _TINY_TEXT_VOCABULARY, "eoi_token_index": _TINY_TEXT_VOCABULARY - 1}


def _shrink_codec(config: dict[str, Any]) -> None:
    small = _TINY | {"num_key_value_heads": 2}
    config["decoder_config"] |= small | {"latent_dim": 48, "codebook_dim": 32, "decoder_dim": 64}
    config["encoder_config"] |= small | {"num_filters": 4, "upsample_groups": 32, "codebook_dim": 16}
    config["encoder_config"]["vector_quantization_hidden_dimension"] = 16


def _tokenizer() -> Tokenizer:
    """Make a tokenizer with a token for each byte."""
    pieces = [*_MARKS, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(_MARKS)
    tokenizer.post_processor = processors.TemplateProcessing(
        "<bos> $A", special_tokens=[("<bos>", _MARKS.index("<bos>"))]
    )
    return tokenizer
