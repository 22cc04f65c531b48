"""A tool's `options`: ours, and the daemon's own that arrive in the same object."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from kitten_speech.errors import LoadError, RequestError, explain, quoted, suggestion
from kitten_speech.request import MAX_INPUT_CHARS, Capabilities, choose

Verify = Literal["size", "sha256", "none"]
DEFAULT_MODEL = "kitten-tts-2"
KITTEN2_ONLY = ("lm_weights", "decoder", "lm_decode", "graph_tokens", "graph_backend", "audio_decode", "stream_policy")


class Options(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    model: str = DEFAULT_MODEL
    device: Literal["auto", "cuda", "cpu"] = "auto"
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    lm_weights: Literal["packed", "full", "emb4"] = "packed"
    decoder: Literal["default", "student_w4"] = "default"
    allow_lossy: bool = False
    normalize: Literal["auto", "locale", True, False] = "auto"
    text: Literal["reference", "clean"] = "reference"
    clean_text: bool = False  # KittenTTS 0.8's own normalizer
    warm_voices: list[str] | None = None
    verify: Verify = "size"
    keep_float: bool = False
    lm_decode: Literal["eager", "graphs", "ternary"] = "eager"
    audio_decode: Literal["reference", "tuned"] = "reference"
    stream_policy: Literal["off", "grow", "fixed"] = "off"
    graph_tokens: Annotated[int, Field(ge=1, le=32768)] = 2048
    graph_backend: Literal["inductor", "cudagraphs"] = "inductor"
    pins: str | None = None

    # The daemon's keys: what it offers to its clients.
    voices: list[str] | None = None
    default_voice: str | None = None
    presets: list[str] | None = None
    min_speed: float | None = None
    max_speed: float | None = None
    max_input_chars: Annotated[int, Field(ge=1, le=MAX_INPUT_CHARS)] = MAX_INPUT_CHARS
    stream: bool = False
    references: bool = False
    clone_codebooks: Literal[1] = 1

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        if "deterministic" in fields:
            raise LoadError(
                "the option deterministic is refused: torch's deterministic mode changes the vocoder's output, "
                "which then differs from the reference. Remove it; a seed already repeats bit for bit."
            )
        for key in fields:
            if key not in cls.model_fields and not key.startswith("clone_"):
                raise LoadError(
                    f"unknown option {quoted(key)}.{suggestion(key, cls.model_fields)} "
                    f"Allowed: {', '.join(cls.model_fields)}."
                )
        try:
            return cls.model_validate(dict(fields))
        except ValidationError as error:
            raise LoadError(f"bad option: {explain(error)}") from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        lossy = sorted(self.extras - {"full"})
        if lossy and not self.allow_lossy:
            raise ValueError(f"{' and '.join(lossy)} would change the output. Set allow_lossy to true to accept that.")
        if self.lm_decode == "ternary" and self.lm_weights != "packed":
            raise ValueError(f"lm_decode ternary reads the packed weights, not {self.lm_weights}. Use lm_decode eager.")
        if self.uses_kernel and (self.device == "cuda" or self.lm_decode == "graphs"):
            raise ValueError("lm_decode ternary and audio_decode tuned run on the CPU only. Use device cpu.")
        if self.decoder != "default" and (self.audio_decode, self.stream_policy) != ("reference", "off"):
            raise ValueError(f"decoder {self.decoder} needs audio_decode reference and stream_policy off.")
        if self.text == "reference" and self.normalize == "locale":
            raise ValueError("normalize locale needs text clean: kittenml's own text handling knows English only.")
        if self.text == "clean" and self.clean_text:
            raise ValueError("clean_text is a part of kittenml's own text handling, and needs text reference.")
        if self.lm_decode == "graphs" and self.device == "cpu":
            raise ValueError("lm_decode graphs runs on CUDA only. On a CPU, use ternary or eager.")
        return self

    @property
    def uses_kernel(self) -> bool:
        return self.lm_decode == "ternary" or self.audio_decode == "tuned"

    @property
    def extras(self) -> frozenset[str]:
        """The optional pinned files that these options need."""
        return frozenset({self.lm_weights, self.decoder} - {"packed", "default"})

    def normalizes(self, language: str) -> bool:
        """Whether the English normalizer runs for a voice of this language."""
        return self.normalize if isinstance(self.normalize, bool) else language == "en"

    def narrow(self, model: Capabilities) -> Capabilities:
        """The part of a model that the tool offers. Offering more than the model has is refused."""
        low = model.speed[0] if self.min_speed is None else self.min_speed
        high = model.speed[1] if self.max_speed is None else self.max_speed
        if not model.speed[0] <= low <= high <= model.speed[1]:
            raise LoadError(
                f"the config offers speed {low:g} to {high:g}, but the model has {model.speed_text}. "
                "Correct min_speed and max_speed."
            )
        try:
            voices = [choose("voice", name, model.voices) for name in self.voices or model.voices]
            presets = [choose("preset", name, model.presets) for name in self.presets or model.presets]
            default_voice = model.default_voice if model.default_voice in voices else voices[0]
            default_voice = choose("default_voice", self.default_voice or default_voice, voices)
            for name in self.warm_voices or ():
                choose("warm voice", name, model.voices)
        except RequestError as error:
            raise LoadError(f"the config does not fit the checkpoint: {error}") from None
        return replace(
            model,
            voices={name: model.voices[name] for name in voices},
            default_voice=default_voice,
            presets=tuple(presets),
            default_preset=model.default_preset if model.default_preset in presets else next(iter(presets), ""),
            speed=(low, high),
            max_input_chars=self.max_input_chars,
            stream=self.stream,
        )
