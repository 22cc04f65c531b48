"""The Kitten TTS 2 engine. It follows kittenml's `generate` step for step, whichever decode makes the tokens."""

import ctypes
import gc
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from transformers import AutoConfig

from kitten_speech.audio.join import join
from kitten_speech.audio.wav import Samples
from kitten_speech.engines.base import Chunk
from kitten_speech.engines.kitten2.checkpoint import FOLDER, Checkpoint
from kitten_speech.engines.kitten2.lm.decode import Decoder
from kitten_speech.engines.kitten2.lm.packed import load_packed
from kitten_speech.engines.kitten2.upstream import Upstream
from kitten_speech.errors import LoadError
from kitten_speech.job import Job
from kitten_speech.request import Request, choose
from kitten_speech.text import reference


class Kitten2:
    def __init__(self, checkpoint: Checkpoint) -> None:
        options, device = checkpoint.options, checkpoint.device()
        if options.lm_decode == "graphs":
            raise LoadError("this version has no CUDA-graph decode. Use lm_decode eager.")
        self.capabilities = checkpoint.capabilities
        self._options, self._device = options, device
        self.upstream = Upstream(checkpoint, device, language_model=options.lm_decode == "eager")
        self.decoder: Decoder | None = None
        if options.lm_decode == "ternary":
            folder = checkpoint.root / FOLDER
            config = AutoConfig.from_pretrained(folder / checkpoint.config.get("lm_dir", "lm"))
            model = load_packed(folder / checkpoint.config["lm_packed"], config)
            self.decoder = Decoder(model, self.upstream.kitten.token_map, capacity=2048)
        self._warm()
        _return_freed_memory()

    def _warm(self) -> None:
        """Do the first-use work now: it is slow, and an import cannot be cancelled."""
        names = [self.capabilities.default_voice] if self._options.warm_voices is None else self._options.warm_voices
        if self._options.normalize:
            reference.kittenml_text().warm_normalizer()
        self.upstream.warm_audio_reader()
        for name in names:
            prompt = self.upstream.prompt(choose("voice", name, self.upstream.kitten.voices), "", None, Job())
            if self.decoder:
                with torch.inference_mode():
                    self.decoder.prefill(prompt, 0, Job())

    def split(self, request: Request, job: Job) -> list[str]:
        return reference.split(
            request.input,
            normalize=self._options.normalizes(self.capabilities.voices[request.voice]),
            max_chars=self.upstream.kitten.chunk_chars,
            min_chars=self.upstream.kitten.chunk_min_chars,
            job=job,
        )

    def speak(self, request: Request, chunks: Sequence[str], job: Job) -> Iterator[Chunk]:
        upstream, token_map = self.upstream, self.upstream.kitten.token_map
        audio = range(token_map.audio_id_base, token_map.audio_id_end)
        with job.stage("voice"):
            upstream.voice(request.voice, job)
        # As in kittenml, one seeding serves all chunks, and the sampler and the decoder draw from it in turn.
        torch.manual_seed(request.seed)
        for text in chunks:
            tokens = self._tokens(request, text, upstream.budget(text, alone=len(chunks) == 1), job)
            codes = [token - audio.start for token in tokens if token in audio]
            with job.stage("audio"):
                samples = upstream.decode(request.voice, codes, job)
            cut = tokens[-1] not in (token_map.speech_end_id, token_map.stop_id)
            yield Chunk(text, np.zeros(0, np.float32) if samples is None else samples, codes, cut)

    def _tokens(self, request: Request, text: str, budget: int, job: Job) -> list[int]:
        emotion = self.upstream.emotion(request.input)
        if self.decoder is None:
            with job.stage("tokens"):
                return self.upstream.generate(request.voice, text, emotion, request.preset, budget, job)
        prompt = self.upstream.prompt(request.voice, text, emotion, job)
        with torch.inference_mode():
            return self.decoder.generate(prompt, self.upstream.settings(request.preset), budget, job)

    def join(self, waves: Iterable[Samples]) -> Iterator[Samples]:
        return join(waves, self.capabilities.sample_rate)

    def gpu_bytes(self) -> int:
        return int(torch.cuda.memory_reserved()) if self._device == "cuda" else 0


def _return_freed_memory() -> None:
    """glibc keeps freed heap for itself: the decoder's random initial weights, and on CUDA the host's copy of all."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
