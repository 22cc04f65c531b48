"""The Kitten TTS 2 engine. It follows kittenml's `generate` step for step, whichever decodes do the steps."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from kitten_speech.audio.join import NOTHING, Seams
from kitten_speech.engines.base import Chunk, Speak
from kitten_speech.engines.kitten2.checkpoint import Checkpoint
from kitten_speech.engines.kitten2.codec.base import Codec
from kitten_speech.engines.kitten2.codec.tuned import TunedCodec
from kitten_speech.engines.kitten2.codec.windows import Windows
from kitten_speech.engines.kitten2.derived import derived
from kitten_speech.engines.kitten2.device import numerics, return_freed_memory
from kitten_speech.engines.kitten2.lm import dense, graphs
from kitten_speech.engines.kitten2.lm.decode import Decoder, Prompt
from kitten_speech.engines.kitten2.lm.packed import load_packed
from kitten_speech.engines.kitten2.prompts import Prompts
from kitten_speech.engines.kitten2.seed import Seed, aside
from kitten_speech.engines.kitten2.voices import Voices
from kitten_speech.errors import RequestError, SpeechError
from kitten_speech.job import Job
from kitten_speech.models.voice import Voice
from kitten_speech.request import Request, choose
from kitten_speech.text import reference
from kitten_speech.text.passage import Passage
from kitten_speech.text.script import halved

if TYPE_CHECKING:
    from kitten_speech.engines.kitten2.upstream import LanguageModel

KERNEL_CAPACITY = 2048  # grows for the rare chunk that needs more


class Kitten2:
    seams = Seams(reference.kittenml_text().CHUNK_GAP_S, trim=True)

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.capabilities, self.options = checkpoint.capabilities, checkpoint.options
        self._checkpoint, self._device = checkpoint, checkpoint.device()
        self._writer: object = None  # who is using the KV cache
        self.prompts = Prompts(checkpoint)
        self.eager: LanguageModel | None = None
        self.decoder: Decoder | None = None
        with aside():
            self._load_language_model()
            self._load_codec()
        self._warm()
        return_freed_memory()

    def _load_language_model(self) -> None:
        checkpoint, token_map = self._checkpoint, self.prompts.token_map
        if self.options.lm_decode == "ternary":
            files = checkpoint.packed_file, checkpoint.lm_folder / "config.json"
            sources = checkpoint.sources(*files)

            def keep(prompt: Prompt, make: Callable[[], Tensor]) -> Tensor:
                if not prompt.lasting:
                    return make()
                slot = f"prefix {files[0].resolve()} {prompt.lasting} {numerics('cpu')}"
                return derived(
                    slot, [*sources, prompt.voice, str(prompt.tokens[: prompt.prefix])], lambda: {"kv": make()}
                )["kv"]

            self.decoder = Decoder(load_packed(*files, sources), token_map, KERNEL_CAPACITY, keep)
            return
        from kitten_speech.engines.kitten2.upstream import LanguageModel

        self.eager = LanguageModel(checkpoint, self._device)
        if self.options.lm_decode == "graphs":
            self.decoder = Decoder(dense.share_weights(self.eager.kitten.model), token_map, self.options.graph_tokens)
            self.decoder.sampler.reset(self.prompts.settings(self.capabilities.default_preset), [])
            graphs.capture(self.decoder, self.options.graph_backend)

    def _load_codec(self) -> None:
        checkpoint, encoders = self._checkpoint, None
        if self.options.audio_decode == "tuned":
            self.codec: Codec = TunedCodec(checkpoint.decoder_file, checkpoint.sources(checkpoint.decoder_file))
        else:
            from kitten_speech.engines.kitten2.upstream import ReferenceCodec

            self.codec = encoders = ReferenceCodec(checkpoint, self._device)
        self.voices = Voices(checkpoint, self._device, encoders)

    def _warm(self) -> None:
        names = [self.capabilities.default_voice] if self.options.warm_voices is None else self.options.warm_voices
        for name in (choose("voice", name, self._checkpoint.voices) for name in names):
            prompt = self.prompts.prompt(self.voices.built_in(name, Job()), Passage("", ""), lasting=name)
            if self.decoder and self.decoder.fits(prompt, 0):
                self.decoder.prefill(prompt, Job())

    def split(self, text: str, language: str, job: Job) -> list[str]:
        generation = self._checkpoint.config.get("generation", {})
        names = {"max_chars": "chunk_chars", "min_chars": "chunk_min_chars"}
        limits = {ours: generation[theirs] for ours, theirs in names.items() if theirs in generation}
        return reference.split(text, job, normalize=self.options.normalizes(language), **limits)

    def clone(self, clip: Path, transcript: str, job: Job) -> Voice:
        return self.voices.make(clip, transcript, job)

    def begin(self, request: Request, cloned: Voice | None, job: Job) -> Speak:
        if cloned and cloned.model != self._checkpoint.encoders:
            raise RequestError("the voice was cloned with other weights than these. Clone it again.")
        with job.stage("voice"):
            voice = cloned or self.voices.built_in(request.voice, job)
        seed, lasting = Seed(request.seed, self._device), "" if cloned else request.voice
        return lambda passage: seed.drive(self._speak(passage, request, voice, lasting, job))

    def _speak(
        self, passage: Passage, request: Request, voice: Voice, lasting: str, job: Job, *, again: bool = False
    ) -> Iterator[Chunk]:
        token_map, budget = self.prompts.token_map, self.prompts.budget(passage)
        policy = self.options.stream_policy if request.stream else "off"
        windows = None if policy == "off" else Windows(self.codec, voice, policy, budget, job)
        codes, cut = [], True
        self._writer = mine = object()
        for token in self.tokens(self.prompts.prompt(voice, passage, lasting=lasting), request.preset, budget, job):
            cut = token not in (token_map.speech_end_id, token_map.stop_id)
            if not token_map.audio_id_base <= token < token_map.audio_id_end:
                continue
            codes.append(token - token_map.audio_id_base)
            with job.stage("audio"):
                samples = windows.push(codes[-1]) if windows else None
            if samples is not None:
                yield Chunk(passage, samples, final=False)
                if self._writer is not mine:
                    raise SpeechError("this stream was overtaken: the same model has begun to speak another text.")
        if cut and self.options.text == "clean" and not (again or windows) and len(halves := halved(passage)) > 1:
            for half in halves:
                yield from self._speak(half, request, voice, lasting, job, again=True)
            return
        with job.stage("audio"):
            samples = NOTHING if not codes else windows.finish() if windows else self.codec.decode(voice, codes, job)
        yield Chunk(passage, samples, codes, cut)

    def tokens(self, prompt: Prompt, preset: str, budget: int, job: Job) -> Iterator[int]:
        settings = self.prompts.settings(preset)
        if self.eager and not (self.decoder and self.decoder.fits(prompt, budget)):
            return self.eager.generate(prompt, settings, budget, job)
        assert self.decoder is not None
        self.decoder.reserve(prompt, budget)
        return self.decoder.generate(prompt, settings, budget, job)

    def gpu_bytes(self) -> int:
        return int(torch.cuda.memory_reserved()) if self._device == "cuda" else 0
