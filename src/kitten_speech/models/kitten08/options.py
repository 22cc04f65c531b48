"""The options of KittenTTS 0.8."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from kitten_speech.core.fields import Flag
from kitten_speech.models.phoneme.options import PhonemeOptions


class Kitten08Options(PhonemeOptions):
    clean_text: Annotated[bool, Flag("say"), Field(description="Use KittenTTS 0.8's own normalizer.")] = False

    @model_validator(mode="after")
    def _check_clean_text(self) -> Self:
        if self.text == "clean" and self.clean_text:
            raise ValueError("clean_text is a part of kittenml's own text handling, and needs text reference.")
        return self

    def audio_settings(self) -> dict[str, Any]:
        return super().audio_settings() | {"clean_text": self.clean_text}
