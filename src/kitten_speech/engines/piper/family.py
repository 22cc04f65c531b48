"""The Piper family."""

from pathlib import Path
from typing import TYPE_CHECKING

from kitten_speech.capabilities import Capabilities
from kitten_speech.engines.family import Model
from kitten_speech.engines.phoneme.family import PhonemeFamily, phoneme_capabilities
from kitten_speech.engines.piper.voices import find_voices
from kitten_speech.models.entry import Entry
from kitten_speech.options import Options

if TYPE_CHECKING:
    from kitten_speech.engines.base import Engine

DEFAULT_VOICE = "en_US-ljspeech-medium"


class Piper(PhonemeFamily[Options]):
    title = "Piper"
    options_type = Options
    entries = (
        Entry(
            name="piper",
            megabytes=64,
            licence="MIT",
            licence_url="https://huggingface.co/rhasspy/piper-voices",
            published=phoneme_capabilities({DEFAULT_VOICE: "en"}, DEFAULT_VOICE),
            shipped=Path(__file__).with_name("pins.json"),
        ),
    )

    def describe_folder(self, folder: Path) -> Capabilities:
        languages = {name: voice.espeak_voice.split("-")[0] for name, voice in find_voices(folder).items()}
        return phoneme_capabilities(languages, DEFAULT_VOICE)

    def load(self, model: Model[Options]) -> "Engine":
        from kitten_speech.engines.piper.engine import PiperEngine

        return PiperEngine(model).warm(model.warm_voices)


FAMILY = Piper()
