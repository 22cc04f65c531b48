"""Writes a stand-in checkpoint and its pins."""

import json
from collections.abc import Collection
from pathlib import Path

import torch
from kittenml.kittentts2.s3gen import S3Gen
from kittenml.kittentts2.speaker_embedding import XVectorSincNet
from kittenml.kittentts2.ternary import pack_state_dict
from safetensors.torch import save_file
from torch import Tensor

from kitten_speech.models.kitten2.published import PUBLISHED
from kitten_speech.models.kitten2.weights.checkpoint import DECODER_FILE, DECODER_FOLDER, FOLDER
from kitten_speech.system.files import atomic
from kitten_speech.verify.kitten2.standin import lossy
from kitten_speech.verify.kitten2.standin.encoders import as_if_trained
from kitten_speech.verify.kitten2.standin.lm import SHAPES, TOKEN_MAP, lm_config, lm_state
from kitten_speech.verify.kitten2.standin.tokenizer import write_tokenizer
from kitten_speech.verify.kitten2.standin.voices import CLIP_SECONDS, write_voices
from kitten_speech.verify.standin_pins import write_standin_pins

SEED = 2
PACKED = "lm/model-ternary.safetensors"
EXTRAS = {
    "full": "lm/model.safetensors",
    "emb4": "lm/model-tl2-emb4.safetensors",
    "student_w4": "decoders/student_w4.pt",
}
CONFIG = {
    "type": "KITTEN2",
    "dtype": "bf16",
    "lm_dir": "lm",
    "lm_packed": PACKED,
    "lm_emb4": EXTRAS["emb4"],
    "decoders": {"student_w4": EXTRAS["student_w4"]},
    "voices": "voices/voices.json",
    "default_voice": PUBLISHED.default_voice,
    "default_preset": PUBLISHED.default_preset,
    "decode_presets": {
        "stable": {"temperature": 0.8, "top_p": 0.8, "top_k": 50},
        "expressive": {"temperature": 0.9, "top_p": 0.9, "top_k": 50},
    },
    "generation": {
        "use_reference_prompt": True,
        "repetition_window": 50,
        "emotion_control": "{emo: 1}",
        "chunk_chars": 380,
        "chunk_min_chars": 130,
    },
    "token_map": TOKEN_MAP,
}


def build(root: Path, model: str, size: str, extras: Collection[str] = (), clip_seconds: int = CLIP_SECONDS) -> None:
    """Write the checkpoint under `root`. The same arguments give the same bytes on the same machine.

    The flow reads a voice's clip again for every chunk, so shorter clips make a quicker stand-in.
    """
    repo = root / FOLDER
    for folder in (repo / "lm", repo / "voices", repo / "speaker", repo / "decoders", (root / DECODER_FILE).parent):
        folder.mkdir(parents=True, exist_ok=True)
    for path in EXTRAS.values():
        (repo / path).unlink(missing_ok=True)  # an earlier stand-in's, perhaps of another size
    (repo / "config.json").write_text(json.dumps(CONFIG, indent=1))
    (repo / "lm/config.json").write_text(json.dumps(lm_config(SHAPES[size]), indent=1))
    write_tokenizer(repo / "lm")
    write_voices(repo / "voices", repo / "lm/tokenizer.json", SEED, clip_seconds)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(SEED)
        _save(root / DECODER_FILE, as_if_trained(S3Gen(meanflow=True).state_dict(), SEED))
        _save(repo / "speaker/model.safetensors", as_if_trained(XVectorSincNet().state_dict(), SEED))
        state = lm_state(SHAPES[size])
        _save(repo / PACKED, *pack_state_dict(state))
        if "full" in extras:
            _save(repo / EXTRAS["full"], state)
        if "emb4" in extras:
            _save(repo / EXTRAS["emb4"], *lossy.emb4(state))
        if "student_w4" in extras:
            torch.save(lossy.student(), repo / EXTRAS["student_w4"])
    write_pins(root)


def write_pins(root: Path) -> None:
    write_standin_pins(root, [FOLDER, DECODER_FOLDER], {path: extra for extra, path in EXTRAS.items()})


def _save(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    with atomic(path) as scratch:  # a running worker may have the old file mapped
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, scratch, metadata)
        scratch.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes it private
        # safetensors orders the metadata at random, which would change the hash from run to run.
        with scratch.open("r+b") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.dumps(json.loads(file.read(length)), sort_keys=True, separators=(",", ":"))
            file.seek(8)
            file.write(header.encode().ljust(length))
