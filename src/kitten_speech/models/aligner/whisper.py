"""Aligns a known text with its audio, by where Whisper's decoder attends while it is made to read that text.

The text goes in character by character, and only the heads with the sharpest attention count. Both make the times
much closer than Whisper's own word timestamps.
"""

import functools
from collections.abc import Sequence

import numpy as np
import soxr
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration
from transformers.utils import logging

from kitten_speech.audio.clip import loud_frames
from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.core.words import Word
from kitten_speech.engine.rng import preserve_rng_state
from kitten_speech.models.aligner import files

RATE, FRAME_S, WINDOW_S = 16000, 0.02, 30
MAX_TOKENS = 440  # of the decoder's 448
SHARPEST_HEADS = 10
PAUSE_FRAMES = 7  # longer than the silence inside a word, before a "p" or a "k"
# When the text or the audio goes past a window, the two do not end together. So only its first part is trusted.
TRUSTED_SHARE = 0.6


class Aligner:
    def __init__(self) -> None:
        folder = files.folder()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        with preserve_rng_state():
            self._model = WhisperForConditionalGeneration.from_pretrained(folder, attn_implementation="eager").model
        self._features = WhisperFeatureExtractor()
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def align(self, samples: Samples, rate: int, words: Sequence[str], language: str, poll: Poll) -> list[Word]:
        audio = soxr.resample(samples, rate, RATE)
        tokens = [self._tokens(word) for word in words]
        timed: list[Word] = []
        offset = 0.0
        while (done := len(timed)) < len(words):
            poll()
            fitting = int(np.searchsorted(np.cumsum([len(each) for each in tokens[done:]]), MAX_TOKENS, "right"))
            rest = audio[round(offset * RATE) :]
            times = self._align_window(rest[: WINDOW_S * RATE], tokens[done : done + fitting], language)
            count = fitting
            if done + fitting < len(words) or len(rest) > WINDOW_S * RATE:
                early = sum(end <= TRUSTED_SHARE * WINDOW_S for _, end in times)
                count = max(min(early, int(TRUSTED_SHARE * fitting)), 1)
            for word, (start, end) in zip(words[done:], times[:count], strict=False):
                timed.append(Word(word, offset + start, offset + end))
            offset = timed[-1].end
        return timed

    def _tokens(self, word: str) -> list[int]:
        """Encode a space, and then each character on its own."""
        characters = " " + "".join(each for each in word if each.isalnum() or not each.isascii()).lower()
        encoded = self._tokenizer.encode_batch(list(characters), add_special_tokens=False)
        return [token for each in encoded for token in each.ids][:MAX_TOKENS]

    def _align_window(self, audio: Samples, words: Sequence[list[int]], language: str) -> list[tuple[float, float]]:
        """Return each word's start and end."""
        attention = self._attention(audio, [token for word in words for token in word], language)
        starts, is_loud = _monotonic_path(attention), loud_frames(audio, RATE)
        times, first = [], 0
        for word in words:
            last = first + len(word)
            start, end = _without_pauses(int(starts[min(first + 1, last)]), int(starts[last]), is_loud)
            times.append((start * FRAME_S, end * FRAME_S))
            first = last
        return times

    @torch.inference_mode()
    def _attention(self, audio: Samples, tokens: list[int], language: str) -> np.ndarray:
        """Return the attention as [token, frame], with one more row for the end of the text."""
        to_id = self._tokenizer.token_to_id
        language_id = to_id(f"<|{language}|>") or to_id("<|en|>")
        prompt = [to_id("<|startoftranscript|>"), language_id, to_id("<|transcribe|>"), to_id("<|notimestamps|>")]
        features = self._features(audio, sampling_rate=RATE, return_tensors="pt").input_features
        encoded = self._model.encoder(features).last_hidden_state
        outputs = self._model.decoder(
            torch.tensor([prompt + tokens]), encoder_hidden_states=encoded, output_attentions=True, use_cache=False
        )
        frames = max(round(len(audio) / RATE / FRAME_S), 1)
        # A position attends to the sound of the token that follows it.
        heads = torch.cat([layer[0, :, len(prompt) - 1 :, :frames] for layer in outputs.cross_attentions])
        return _sharpest(heads).numpy()


@functools.cache
def aligner() -> Aligner:
    return Aligner()


def _without_pauses(start: int, end: int, is_loud: np.ndarray) -> tuple[int, int]:
    """Narrow a word to its longest stretch of sound, since the attention gives each pause to a neighbouring word."""
    loud = start + np.flatnonzero(is_loud[start:end])
    if not len(loud):
        return start, end
    stretch = max(np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE_FRAMES) + 1), key=len)
    return int(stretch[0]), int(stretch[-1]) + 1


def _sharpest(heads: Tensor) -> Tensor:
    """Return the mean of the heads whose rows and columns are most concentrated. Each frame's column has length 1."""
    heads = heads / heads.sum(dim=2, keepdim=True).clamp(min=1e-9)
    sharpness = heads.norm(dim=1).sum(dim=1) + heads.norm(dim=2).sum(dim=1)
    mean: Tensor = heads[sharpness.topk(SHARPEST_HEADS).indices].mean(dim=0)
    return torch.nn.functional.normalize(mean, dim=0)


def _monotonic_path(scores: np.ndarray) -> np.ndarray:
    """Return the first frame of each row, on the path with the highest sum that never goes back to an earlier row."""
    rows, frames = scores.shape
    best = scores.astype(np.float64)  # becomes the sum of the best path that ends here
    for frame in range(1, frames):
        best[:, frame] += np.maximum.accumulate(best[:, frame - 1])
    path, row = np.empty(frames, int), rows - 1
    for frame in reversed(range(frames)):
        row = path[frame] = int(best[: row + 1, frame].argmax())
    return np.searchsorted(path, np.arange(rows))
