"""The block-causal flow of audio_decode=reference: kittenml's own modules, with their chunk masks on."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from kitten_speech.engine.rng import preserve_rng_state
from kitten_speech.models.kitten2.codec.base import BLOCK_TOKENS, FRAMES_PER_TOKEN, Floats, prompt_noise
from kitten_speech.models.kitten2.codec.flow import STEPS
from kitten_speech.models.kitten2.voice.conditioning import Conditioning


def masked_mel(flow: Any, voice: Conditioning, codes: Sequence[int], noise: Floats) -> Floats:
    """Return the mel of the frames that `noise` covers. Nothing is cached, so the prompt is computed each time."""
    device = flow.input_embedding.weight.device
    encoder = _with_chunk_mask(flow.encoder, BLOCK_TOKENS)
    solver = copy.copy(flow.decoder)
    vars(solver)["estimator"] = _with_chunk_mask(flow.decoder.estimator, FRAMES_PER_TOKEN * BLOCK_TOKENS)

    tokens = torch.tensor([[*voice.prompt_tokens.tolist(), *codes]], device=device)
    start = torch.tensor(np.concatenate([prompt_noise(voice), noise]).T, device=device)[None]
    frames = start.shape[2]
    hidden, _ = encoder(flow.input_embedding(tokens), tokens.new_tensor([tokens.shape[1]]))
    content = flow.encoder_proj(hidden[:, :frames]).transpose(1, 2)
    speaker = flow.spk_embed_affine_layer(functional.normalize(torch.tensor(voice.x_vector, device=device)[None]))
    prompt = torch.tensor(voice.prompt_mel.T, device=device)[None]
    prompt = functional.pad(prompt, (0, frames - prompt.shape[2]))
    mask = start.new_ones(1, 1, frames)
    with preserve_rng_state(device.type):  # kittenml draws noise even when it is given all that it needs
        mel, _ = solver(content, mask, STEPS, spks=speaker, cond=prompt, noised_mels=start, meanflow=True)
    return np.asarray(mel[0, :, frames - len(noise) :].T.cpu().numpy())


def _with_chunk_mask(module: Any, rows: int) -> Any:
    """Return a module with the same layers. `module` keeps full attention, for a whole file that runs meanwhile."""
    masked = copy.copy(module)
    masked.static_chunk_size = rows
    return masked
