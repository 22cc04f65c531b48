"""The 47 voices: a hummed clip, a random embedding and random reference tokens each."""

import json
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from kitten_speech.audio.wav import wav
from kitten_speech.models.kitten2.published import PUBLISHED
from kitten_speech.verify.kitten2.standin.lm import AUDIO_PER_TEXT, SPEAKER_DIM, TOKEN_MAP

CLIP_SECONDS = 10
TRANSCRIPT = (
    "This is a made-up voice, and these are the made-up words that it is said to have spoken "
    "on a calm day, in a small and very quiet room."
)
ODD_VOICE = "Kiki"  # its prompt has an odd number of mel frames, as the published default voice's seems to have
MIN_PROMPT_SECONDS = 6  # kittenml repeats a shorter clip
ODD_SHORTFALL = 1296  # samples, which that voice's clip lacks of ten seconds
PREFIX_MARKERS = 4  # the reference's wrapper tokens, which count as text


def write_voices(folder: Path, tokenizer: Path, seed: int, clip_seconds: int) -> None:
    # A prefix that is in balance by itself leaves the length of the speech to the text alone.
    text_tokens = len(Tokenizer.from_file(str(tokenizer)).encode(TRANSCRIPT).ids) + PREFIX_MARKERS
    random = np.random.default_rng(seed)
    time = np.arange(clip_seconds * PUBLISHED.sample_rate) / PUBLISHED.sample_rate
    index = {}
    for name in PUBLISHED.voices:
        stem = name.lower()
        phase = 2 * np.pi * random.uniform(90, 260) * (time + 0.004 * np.sin(2 * np.pi * 3 * time))
        clip = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6)) * 0.15
        clip += random.normal(0, 0.01, len(time))
        if name == ODD_VOICE:
            seconds = max(clip_seconds, MIN_PROMPT_SECONDS + 1)
            clip = np.resize(clip, seconds * PUBLISHED.sample_rate - ODD_SHORTFALL)
        (folder / f"{stem}.wav").write_bytes(wav(np.float32(clip), PUBLISHED.sample_rate))  # type: ignore[arg-type]
        embedding = random.standard_normal(SPEAKER_DIM, dtype=np.float32)
        np.savez(
            folder / f"{stem}.npz",
            embedding=embedding / np.linalg.norm(embedding),
            reference_tokens=random.integers(TOKEN_MAP["num_audio_tokens"], size=round(text_tokens * AUDIO_PER_TEXT)),
        )
        index[name] = {"reference": f"{stem}.wav", "artifacts": f"{stem}.npz", "transcript": TRANSCRIPT}
    (folder / "voices.json").write_text(json.dumps(index, indent=1))
