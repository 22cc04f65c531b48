"""What a model can do, and the checks of a request against that."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from kitten_speech.core.languages import fits, language_code
from kitten_speech.core.request import MAX_INPUT_CHARS, MAX_INSTRUCTIONS_CHARS, Request, Sampling
from kitten_speech.errors import RequestError, quoted, suggestion

CANNOT_CLONE = "`kitten-speech models` shows which models can."


@dataclass(frozen=True)
class Capabilities:
    voices: Mapping[str, str]  # name -> language code
    default_voice: str
    sample_rate: int
    model_name: str = field(default="", compare=False)  # which a voice's name may begin with, as in MODEL/VOICE
    presets: tuple[str, ...] = ()
    default_preset: str = ""
    speed: tuple[float, float] = (1.0, 1.0)
    # Set where `speed` goes past the model's own control, whose range this is. A tempo filter does the rest.
    own_speed: tuple[float, float] | None = None
    sampling: type[Sampling] = Sampling
    max_input_chars: int = MAX_INPUT_CHARS
    chunk_chars: tuple[int, int] = (130, 380)  # the shortest and longest chunk that `text: reference` aims for
    sentence_gap: float | None = None  # in seconds. Where it is set, each sentence is a chunk
    stream: bool = False
    windows: bool = False  # it starts early inside any chunk, so that `grow` need not cut the text elsewhere
    cloning: bool = False
    needs_transcript: bool = True  # of a clip to clone
    cloned_language: str = "en"  # of a cloned voice, unless a request names another
    voice_family: str = "kitten2"  # the `family` of the saved voices that it takes
    instructions: bool = False
    speakers: int = 1  # that one session holds. Otherwise each voice of a text has a session of its own
    live_words: bool = False  # it speaks arriving text word by word, and not sentence by sentence
    word_times: bool = False  # of its own, so that it needs no aligner
    invents_voices: bool = False  # each request sounds like another person, unless it has a cloned voice
    markup: bool = False  # [emotion], <event> and (((emphasis)))
    phonemes: bool = False  # [word](/ipa/)
    blends: bool = False  # of its voices, as a(2)+b(1)
    unusable_voices: Mapping[str, str] = field(default_factory=dict)  # name -> the reason
    regions: Mapping[str, str] = field(default_factory=dict)  # the start of a voice's name -> its region, such as GB
    other_languages: tuple[str, ...] = ()  # each voice reads their scripts, and speaks those that have no voice
    more_voices: str = ""  # a sentence on how to get a voice that it does not have yet
    openai_voices: Mapping[str, str] = field(default_factory=dict)  # the voice that stands for each of OpenAI's

    def check(self, request: Request, *, live: bool = False) -> Request:
        """Return the request with its preset filled in and spelled as the model spells it.

        `live` says that more text is still to come. Unknown fields are dropped, since newer clients add some.
        """
        if not live and not request.input.strip():
            raise RequestError("input is empty. It needs at least one letter or digit.")
        if not self.speed[0] <= request.speed <= self.speed[1]:
            raise RequestError(f"speed {request.speed:g} is not offered. Allowed: {self.speed_text}.")
        if request.instructions and not self.instructions:
            raise RequestError("instructions are not supported. Allowed: input, voice, preset, seed and speed.")
        if len(request.instructions) > MAX_INSTRUCTIONS_CHARS:
            raise RequestError(f"instructions are too long. Allowed: {MAX_INSTRUCTIONS_CHARS} characters.")
        if request.stream and not self.stream:
            raise RequestError("this tool does not offer a stream. Send the request without stream.")
        preset = choose("preset", request.preset, self.presets) if request.preset else self.default_preset
        sampling = self.sampling.select(request.sampling)
        return request.model_copy(update={"preset": preset, "sampling": sampling})

    def voice(self, name: str) -> str:
        """Return a built-in voice's name as the model spells it."""
        for unusable, reason in self.unusable_voices.items():
            if unusable.casefold() == name.casefold():
                raise RequestError(reason)
        try:
            return choose("voice", name, self.voices)
        except RequestError as error:
            raise RequestError(f"{error} {self.more_voices}".strip()) from None

    def language(self, name: str) -> str:
        """Return a built-in voice's language, with its region if that is known: en-GB."""
        voice = self.voice(name)
        start = max(filter(voice.startswith, self.regions), key=len, default="")
        return "-".join(filter(None, [language_code(self.voices[voice]), self.regions.get(start)]))

    @property
    def languages(self) -> list[str]:
        """List the codes of all languages that the model speaks."""
        return sorted({*map(language_code, self.voices.values()), *self.other_languages})

    def voices_for(self, language: str) -> list[str]:
        """List the built-in voices that speak a language, the best first: one of its region, or else the default."""
        code = language_code(language)
        names = [name for name, own in self.voices.items() if language_code(own) == code]
        if not names and code in self.other_languages:
            names = list(self.voices)
        names.sort(key=lambda name: name != self.default_voice)
        best = next((name for name in names if fits(self.language(name), language)), None)
        return sorted(names, key=lambda name: name != best)

    def require_cloning(self) -> None:
        if not self.cloning:
            raise RequestError(f"this model cannot clone a voice. {CANNOT_CLONE}")

    def split_speed(self, speed: float) -> tuple[float, float]:
        """Return the part of `speed` that the model's own control gives, and the tempo that is left for a filter."""
        low, high = self.own_speed or self.speed
        own = min(max(speed, low), high)
        return own, speed / own

    def check_length(self, characters: int) -> None:
        """Refuse a text that is too long for a worker or a server. The CLI and the API take any length."""
        if not 0 < characters <= self.max_input_chars:
            what = f"too long ({characters} characters)" if characters else "empty"
            raise RequestError(f"input is {what}. Allowed: 1 to {self.max_input_chars} characters.")

    def unknown_settings(self, request: Request) -> list[str]:
        """Return the names of the fields that `check` would drop."""
        return [name for name in request.sampling if name not in self.sampling.model_fields]

    def refuse_unknown_settings(self, request: Request) -> None:
        """Refuse a setting that the model lacks. In the CLI and the API, one that does nothing is a mistake."""
        known = self.sampling.model_fields
        if unknown := self.unknown_settings(request):
            raise RequestError(
                f"this model has no setting {quoted(unknown[0])}.{suggestion(unknown[0], known)} "
                f"Allowed: {', '.join(known) or 'none'}."
            )

    @property
    def speed_text(self) -> str:
        low, high = self.speed
        return f"{low:g} only" if low == high else f"{low:g} to {high:g}"


def folded(name: str) -> str:
    """Return what is the same for all ways to type a name: in any letter case, and with accents composed or not."""
    return unicodedata.normalize("NFD", name).casefold()


def choose(kind: str, name: str, known: Collection[str]) -> str:
    """Return the member of `known` that `name` means, in any letter case. `kind` names it in the error."""
    if name in known:
        return name
    for each in known:
        if folded(each) == folded(name):
            return each
    raise RequestError(
        f"unknown {kind} {quoted(name)}.{suggestion(name, known)} Allowed: {', '.join(known) or 'none'}."
    )
