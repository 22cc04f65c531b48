"""The gate's reference for Breeze TTS 2. This is NOT its makers' code, which cannot be installed beside ours.

It is our own plainest run: no engine, no worker, and a whole chunk through transformers' unchanged convolutions. It
reads its task as JSON on stdin, and writes FIXTURE.npz.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from kitten_speech.models.breeze.codec import load_decoder
from kitten_speech.models.breeze.generation import Generation, Settings
from kitten_speech.models.breeze.networks import load_networks
from kitten_speech.models.breeze.prompt import Prompts
from kitten_speech.models.breeze.published import FOLDER


@torch.inference_mode()
def main() -> None:
    task = json.load(sys.stdin)
    torch.set_num_threads(task["threads"])
    folder = Path(task["folders"][FOLDER])
    device = task["device"]
    networks = load_networks(folder, device)
    decoder = load_decoder(folder, device)
    prompts = Prompts(networks, folder)
    for name, fixture in task["fixtures"].items():
        print(f"reference: {name}", file=sys.stderr, flush=True)
        settings = Settings(**{key: fixture[key] for key in ("temperature", "guidance_scale") if key in fixture})
        branches = [fixture.get("instructions", ""), *([""] if settings.guidance_scale != 1 else [])]
        embedded = [prompts.embed(fixture["input"], instructions, None) for instructions in branches]
        generation = Generation(networks, embedded, settings, torch.Generator(device).manual_seed(fixture["seed"]))
        frames: list[torch.Tensor] = []
        while len(frames) < fixture["max_tokens"]:
            if (frame := generation.choose_frame(generation.read(), lambda: None)) is None:
                break
            frames.append(frame)
        codes = torch.stack(frames)
        np.savez(Path(task["out"], f"{name}.npz"), codes=codes.cpu().numpy(), joined=decoder(codes).cpu().numpy())


if __name__ == "__main__":
    main()
