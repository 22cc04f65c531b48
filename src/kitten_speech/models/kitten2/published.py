"""What is known of the published Kitten TTS 2 before it is downloaded."""

from pathlib import Path

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.hub.model_info import LicenceTerms, ModelInfo
from kitten_speech.models.kitten2.options import Kitten2Sampling
from kitten_speech.models.kitten2.voice.languages import LANGUAGES
from kitten_speech.models.kitten2.weights.checkpoint import list_files
from kitten_speech.models.kitten_voices import OPENAI_VOICES

SAMPLE_RATE = 24000
PINS = Path(__file__).with_name("pins.json")

ENGLISH_VOICES = """
    Bella Jasper Luna Bruno Rosie Hugo Kiki Leo Matthew Elliot Willow Dolores Victor Dante Alfred Saoirse Claire Raven
    Marcus Herbert Diana Laurence Maeve Walter Edith Miles Grace Reginald Iris Frank Serena Julian Eleanor Otis Vincent
    Martha Sable Victoria
""".split()  # noqa: SIM905
LANGUAGE_VOICES = ("Arabic", "German", "Spanish", "French", "Italian", "Portuguese", "Russian", "Chinese", "Hindi")
# Those of its makers' twenty that are not in Latin, or have no voice of their own.
OTHER_LANGUAGES = ("ar", "da", "el", "fi", "he", "hi", "ja", "ko", "nl", "ru", "sv", "sw", "tr", "zh")

PUBLISHED = Capabilities(
    voices=dict.fromkeys(ENGLISH_VOICES, "en") | {name: LANGUAGES[name] for name in LANGUAGE_VOICES},
    default_voice="Bruno",
    sample_rate=SAMPLE_RATE,
    presets=("stable", "expressive"),
    default_preset="stable",
    sampling=Kitten2Sampling,
    cloning=True,
    markup=True,
    other_languages=OTHER_LANGUAGES,
    openai_voices=OPENAI_VOICES,
)
INFO = ModelInfo(
    name="kitten-tts-2",
    megabytes=2080,
    licence="Stellon Labs Community License (limits commercial use)",
    licence_url="https://huggingface.co/KittenML/kitten-tts-2/blob/main/LICENSE.md",
    published=PUBLISHED,
    shipped=PINS,
    list_files=list_files,
    licence_terms=LicenceTerms(
        "commercial only after registering with Stellon Labs, and up to USD 1,000,000 of yearly revenue or of total "
        "funding; outputs may not train other models",
        notice="Powered by Stellon Labs",
    ),
)
