"""kittenml's public generate, with none of our code: kittenml_reference.py ROOT OUT < FIXTURES"""

import json
import sys
from pathlib import Path

import torch
from kittenml import KittenTTS
from kittenml.kittentts2 import vocoder

root, out = map(Path, sys.argv[1:])
torch.set_num_threads(2)
vocoder.hf_hub_download = lambda filename, **_: root / "chatterbox-turbo" / filename
model = KittenTTS(str(root / "kitten-tts-2"), device="cpu")
for name, request in json.load(sys.stdin).items():
    text, seed = request.pop("input"), request.pop("seed")
    normalize = request.get("voice") != "German"
    advanced = {"seed": seed, "repetition_penalty": request.pop("repetition_penalty", None)}
    model.generate(text, **request, normalize=normalize, advanced=advanced).tofile(out / name)
