"""One unbroken stretch of speech: the words that wait to go in, and the frames that have come out."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from kitten_speech.audio.wav import Samples
from kitten_speech.engine.rng import Rng
from kitten_speech.errors import RequestError
from kitten_speech.models.kyutai.upstream import tts
from kitten_speech.text.parse.markup import MAX_PAUSE_S

CLICKING_FRAMES = 2  # the decoder's first, which the makers drop too
PADDING_BETWEEN_WORDS = 1


class Stream:
    def __init__(self, model: Any, voices: Sequence[str], conditions: Any, temperature: float, rng: Rng) -> None:
        """Start a stream. `conditions` has the one or two `voices`, and the guidance scale."""
        self.voices = voices
        self.conditions = conditions
        self.temperature = temperature
        self.rng = rng
        self.steps = 0  # of the language model so far
        self.frames: deque[Samples] = deque()  # decoded, and not yet taken
        self.frames_decoded = 0
        self.words_added = 0
        self.text_has_ended = False
        self._model = model
        self._text = model.machine.new_state([])
        self._speaker: str | None = None

    def add(self, text: str, voice: str) -> None:
        model = self._model
        ids = self._model.machine.token_ids
        try:
            entries = tts.script_to_entries(
                model.tokenizer, ids, model.mimi.frame_rate, [text], False, PADDING_BETWEEN_WORDS
            )
        except ValueError:
            raise RequestError('a break is written as <break time="1.5s"/>.') from None
        for entry in entries:
            if not entry.text and entry.padding > MAX_PAUSE_S * model.mimi.frame_rate:
                raise RequestError(f"a break is too long. Allowed: up to {MAX_PAUSE_S} s.")
            if entry.text and voice != self._speaker:
                speaker_token = ids.main if voice == self.voices[0] else ids.other
                entry.tokens.insert(0, speaker_token)
                entry.padding += 1
                self._speaker = voice
            if entry.tokens:
                self.words_added += 1
        self._text.entries.extend(entries)

    @property
    def can_step(self) -> bool:
        """Tell whether the two words are there that the model reads ahead, so that their timing changes no speech."""
        text = self._text
        if self.is_finished:
            return False
        if self.text_has_ended or text.queued or text.forced_padding > 0:
            return True
        return bool(text.get_tokens_ahead(self._model.machine.second_stream_ahead + 1))

    @property
    def is_finished(self) -> bool:
        end = self._text.end_step
        model = self._model
        return end is not None and self.steps >= end + model.delay_steps + model.final_padding

    def word(self, number: int) -> tuple[str, int] | None:
        """Return a word and the frame at which it starts, once the model has begun it."""
        if number >= len(self._text.transcript):
            return None
        text, step = self._text.transcript[number]
        return text, max(step - CLICKING_FRAMES, 0)

    def choose_text(self, sampled: int, logits: Tensor) -> int:
        """Return the text token that goes in. The model says only when the next word starts."""
        token: int = self._model.machine.process(self.steps, self._text, sampled)[0]
        return token

    def correct_codes(self, codes: Tensor) -> None:
        """Blank each codebook for its first steps, since the audio lags the text."""
        lm = self._model.lm
        for codebook, delay in enumerate(lm.delays[lm.audio_offset :][: len(codes)]):
            if self.steps < delay + self._model.delay_steps:
                codes[codebook] = self._model.machine.token_ids.zero

    def take_frame(self, samples: Samples) -> None:
        self.frames_decoded += 1
        if self.frames_decoded > CLICKING_FRAMES:
            self.frames.append(samples)
