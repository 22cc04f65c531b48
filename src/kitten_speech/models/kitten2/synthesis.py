"""From a passage to its audio. It follows kittenml's `generate` step for step, whichever decodes do the steps."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol

from kitten_speech.audio.join import NO_SAMPLES
from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.core.request import Request
from kitten_speech.engine.base import Audio
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec.base import SILENCE_TOKEN, Codec
from kitten_speech.models.kitten2.codec.cuda import CudaCodec
from kitten_speech.models.kitten2.codec.tuned import TunedCodec
from kitten_speech.models.kitten2.codec.windows import Windows
from kitten_speech.models.kitten2.lm.prompt import Prompt
from kitten_speech.models.kitten2.lm.prompts import Prompts
from kitten_speech.models.kitten2.lm.sampler import Settings, end_tokens
from kitten_speech.models.kitten2.voice.conditioning import Conditioning
from kitten_speech.models.kitten2.voice.voices import Voices
from kitten_speech.models.kitten2.weights.checkpoint import Checkpoint
from kitten_speech.text.blocks import has_words
from kitten_speech.text.clean import halved
from kitten_speech.text.passage import Passage


class Stages(Protocol):
    """How an engine runs the two costly stages of a chunk: at once, or when its scheduler says so."""

    @property
    def rng(self) -> Rng: ...

    def tokens(self, prompt: Prompt, settings: Settings, budget: int) -> Iterable[int]:
        """Generate at most `budget` token ids, of which the last is an end token unless the budget ran out."""

    def audio(self, tokens: int, decode: Callable[[Poll], Samples]) -> Samples:
        """Call `decode`, which turns about this many tokens into samples."""


class Synthesizer:
    """All of the model but the language model, which each engine runs in its own way."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.options = checkpoint.options
        self._matches_kittenml = checkpoint.model.front_end.matches_makers
        self.codec: Codec
        if self.options.audio_decode == "tuned" and device == "cuda":
            self.codec = CudaCodec.load(checkpoint.decoder_file)
            self.voices = Voices(checkpoint, device, encoders=None)
        elif self.options.audio_decode == "tuned":
            self.codec = TunedCodec(checkpoint.decoder_file, checkpoint.cache_sources(checkpoint.decoder_file))
            self.voices = Voices(checkpoint, device, encoders=None)
        else:
            from kitten_speech.models.kitten2.upstream.networks import ReferenceCodec

            self.codec = ReferenceCodec(checkpoint, device)
            self.voices = Voices(checkpoint, device, encoders=self.codec)
        self.prompts = Prompts(checkpoint)

    def speak(
        self,
        passage: Passage,
        request: Request,
        voice: Conditioning,
        stages: Stages,
        *,
        may_halve: bool = True,
        may_reseed: bool = True,
    ) -> Iterator[Audio]:
        """Yield a passage's audio, and try once more where the model fails it.

        With clean text, a passage that its budget cuts short is spoken as two halves. One for which the model says
        nothing is spoken with another seed.
        """
        token_map = self.prompts.token_map
        budget = self.prompts.budget(passage)
        windows = None
        if request.stream and self.options.streams_in_windows:
            windows = Windows(self.codec, voice, self.options.stream_policy, budget, stages.rng)

        codes: list[int] = []
        cut = True
        is_silent = has_words(passage.text)  # until a code says something. Without words, silence is right
        for token in stages.tokens(self.prompts.prompt(voice, passage), self.prompts.settings(request), budget):
            cut = token not in end_tokens(token_map)
            if token_map.audio_id_base <= token < token_map.audio_id_end:
                codes.append(token - token_map.audio_id_base)
                is_silent = is_silent and codes[-1] == SILENCE_TOKEN
                if windows and not is_silent and windows.ready(codes):
                    samples = stages.audio(windows.pending(codes), partial(windows.decode, codes))
                    yield Audio(passage, samples, final=False)

        keeps_kittenmls_tokens = self._matches_kittenml and self.options.lm_decode == "eager"
        if is_silent and may_reseed and not keeps_kittenmls_tokens:
            with stages.rng.reseeded():
                yield from self.speak(passage, request, voice, stages, may_halve=may_halve, may_reseed=False)
            return
        if is_silent:
            yield Audio(passage, NO_SAMPLES)  # for which the pipeline fails the request
            return

        if cut and may_halve and not self._matches_kittenml and not windows:
            halves = halved(passage)
            if len(halves) > 1:
                for half in halves:
                    yield from self.speak(half, request, voice, stages, may_halve=False)
                return

        if not codes:
            samples = NO_SAMPLES
        elif windows:
            samples = stages.audio(windows.pending(codes), partial(windows.finish, codes))
        else:
            samples = stages.audio(len(codes), partial(self.codec.decode, voice, codes, stages.rng))
        yield Audio(passage, samples, codes, cut)
