"""What is known of the published Kitten TTS 2 before it is downloaded."""

from pathlib import Path

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.hub.model_info import ModelInfo
from kitten_speech.models.kitten2.options import Kitten2Sampling
from kitten_speech.models.kitten_voices import OPENAI_VOICES

SAMPLE_RATE = 24000
PINS = Path(__file__).with_name("pins.json")

ENGLISH_VOICES = """
    Bella Jasper Luna Bruno Rosie Hugo Kiki Leo Matthew Elliot Willow Dolores Victor Dante Alfred Saoirse Claire Raven
    Marcus Herbert Diana Laurence Maeve Walter Edith Miles Grace Reginald Iris Frank Serena Julian Eleanor Otis Vincent
    Martha Sable Victoria
""".split()  # noqa: SIM905
LANGUAGE_VOICES = {
    "Arabic": "ar",
    "German": "de",
    "Spanish": "es",
    "French": "fr",
    "Italian": "it",
    "Portuguese": "pt",
    "Russian": "ru",
    "Chinese": "zh",
    "Hindi": "hi",
}
# Those of its makers' twenty that are not in Latin, or have no voice of their own.
OTHER_LANGUAGES = ("ar", "da", "el", "fi", "he", "hi", "ja", "ko", "nl", "ru", "sv", "sw", "tr", "zh")

PUBLISHED = Capabilities(
    voices=dict.fromkeys(ENGLISH_VOICES, "en") | LANGUAGE_VOICES,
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
)
