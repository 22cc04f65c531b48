"""From a passage to its audio. It follows kittenml's `generate` step for step, whichever decodes do the steps."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol

from kitten_speech.audio.join import NO_SAMPLES, Seams
from kitten_speech.audio.wav import Samples
from kitten_speech.engines.base import Audio
from kitten_speech.engines.kitten2.checkpoint import Checkpoint
from kitten_speech.engines.kitten2.codec.base import Codec
from kitten_speech.engines.kitten2.codec.cuda import CudaCodec
from kitten_speech.engines.kitten2.codec.tuned import TunedCodec
from kitten_speech.engines.kitten2.codec.windows import Windows
from kitten_speech.engines.kitten2.conditioning import Conditioning
from kitten_speech.engines.kitten2.lm.prompt import Prompt
from kitten_speech.engines.kitten2.lm.sampler import Settings, end_tokens
from kitten_speech.engines.kitten2.prompts import Prompts
from kitten_speech.engines.kitten2.voices import Voices
from kitten_speech.engines.rng import Rng
from kitten_speech.job import Poll
from kitten_speech.request import Request
from kitten_speech.text.kittenml_files import kittenml_module
from kitten_speech.text.passage import Passage
from kitten_speech.text.script import halved

SEAMS = Seams(kittenml_module("text").CHUNK_GAP_S, kittenml_module("text").trim_silence)


class Stages(Protocol):
    """How an engine runs the two costly stages of a chunk: at once, or when its scheduler says so."""

    @property
    def rng(self) -> Rng: ...

    def tokens(self, prompt: Prompt, settings: Settings, budget: int) -> Iterable[int]:
        """At most `budget` token ids, of which the last is an end token unless the budget ran out."""

    def audio(self, tokens: int, decode: Callable[[Poll], Samples]) -> Samples:
        """Call `decode`, which turns about this many tokens into samples."""


class Synthesizer:
    """All of the model but the language model, which each engine runs in its own way."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.options = checkpoint.options
        self.codec: Codec
        if self.options.audio_decode == "tuned" and device == "cuda":
            self.codec = CudaCodec.load(checkpoint.decoder_file)
            self.voices = Voices(checkpoint, device, encoders=None)
        elif self.options.audio_decode == "tuned":
            self.codec = TunedCodec(checkpoint.decoder_file, checkpoint.cache_sources(checkpoint.decoder_file))
            self.voices = Voices(checkpoint, device, encoders=None)
        else:
            from kitten_speech.engines.kitten2.upstream import ReferenceCodec

            self.codec = ReferenceCodec(checkpoint, device)
            self.voices = Voices(checkpoint, device, encoders=self.codec)
        self.prompts = Prompts(checkpoint)  # last: the process that it may start must not add to a repack's memory

    def speak(
        self, passage: Passage, request: Request, voice: Conditioning, stages: Stages, *, may_retry: bool = True
    ) -> Iterator[Audio]:
        """With clean text, a passage that its budget cuts short is spoken once more, as two halves."""
        token_map = self.prompts.token_map
        budget = self.prompts.budget(passage)
        windows = None
        if request.stream and self.options.streams_in_windows:
            windows = Windows(self.codec, voice, self.options.stream_policy, budget, stages.rng)

        codes: list[int] = []
        cut = True
        for token in stages.tokens(self.prompts.prompt(voice, passage), self.prompts.settings(request), budget):
            cut = token not in end_tokens(token_map)
            if token_map.audio_id_base <= token < token_map.audio_id_end:
                codes.append(token - token_map.audio_id_base)
                if windows and windows.ready(codes):
                    samples = stages.audio(windows.pending(codes), partial(windows.decode, codes))
                    yield Audio(passage, samples, final=False)

        if cut and may_retry and self.options.text == "clean" and not windows:
            halves = halved(passage)
            if len(halves) > 1:
                for half in halves:
                    yield from self.speak(half, request, voice, stages, may_retry=False)
                return

        if not codes:
            samples = NO_SAMPLES
        elif windows:
            samples = stages.audio(windows.pending(codes), partial(windows.finish, codes))
        else:
            samples = stages.audio(len(codes), partial(self.codec.decode, voice, codes, stages.rng))
        yield Audio(passage, samples, codes, cut)
