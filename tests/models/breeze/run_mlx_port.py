"""Speaks greedily with mlx-audio's port of Breeze TTS 2: run_mlx_port.py MODEL_FOLDER OUT. It writes OUT/port.npz."""

import json
import sys
from pathlib import Path

import mlx.core as mx
import numpy as np
from mlx_audio.tts.models.breeze_tts import Model, ModelConfig
from transformers import PreTrainedTokenizerFast

folder, out = map(Path, sys.argv[1:])
config = json.loads((folder / "config.json").read_bytes())
model = Model(ModelConfig.from_dict(config))
weights = {
    name: tensor.astype(mx.float32)
    for shard in folder.glob("*.safetensors")
    for name, tensor in mx.load(str(shard)).items()
}
weights["embed_text_tokens.weight"] = model.embed_text_tokens.weight  # which it wants, and never uses
model.load_weights(list(model.sanitize(weights).items()), strict=True)
model.tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
model.audio_tokenizer = Model._load_audio_tokenizer(folder / "audio_tokenizer")

clip, decoded, decode = mx.array(np.load(out / "clip.npy")), [], model._decode_codes
model._decode_codes = lambda codes: decoded.append(np.array(codes[0])) or decode(codes)
found = {"clip": np.array(model._encode_reference(clip)[0])}
directed = {"instruct": "Slowly.", "cfg_scale": 4, "ref_audio": clip, "ref_text": "The clip."}
for name, settings in (("plain", {}), ("directed", directed)):
    [result] = model.generate("Hello there.", temperature=0, repetition_penalty=1.1, max_tokens=8, **settings)
    found |= {name: decoded.pop(), f"{name}_audio": np.array(result.audio)}
np.savez(out / "port.npz", **found)
