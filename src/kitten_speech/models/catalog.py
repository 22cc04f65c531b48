"""The models on offer, and what is known of each before it is downloaded."""

from dataclasses import dataclass
from pathlib import Path

from kitten_speech.errors import LoadError
from kitten_speech.models.pins import PROJECT_PINS, Pins
from kitten_speech.options import DEFAULT_MODEL
from kitten_speech.request import Capabilities, choose

SAMPLE_RATE = 24000  # of every model's output, and what OpenAI clients assume of raw PCM
RECORD = "recorded-pins.json"

_ENGLISH_VOICES = """
    Bella Jasper Luna Bruno Rosie Hugo Kiki Leo Matthew Elliot Willow Dolores Victor Dante Alfred Saoirse Claire Raven
    Marcus Herbert Diana Laurence Maeve Walter Edith Miles Grace Reginald Iris Frank Serena Julian Eleanor Otis Vincent
    Martha Sable Victoria
"""
_LANGUAGE_VOICES = {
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
_KOKORO_VOICES = """
    af_heart af_alloy af_aoede af_bella af_jessica af_kore af_nicole af_nova af_river af_sarah af_sky am_adam am_echo
    am_eric am_fenrir am_liam am_michael am_onyx am_puck am_santa bf_alice bf_emma bf_isabella bf_lily bm_daniel
    bm_fable bm_george bm_lewis
"""

KITTEN2 = Capabilities(
    voices=dict.fromkeys(_ENGLISH_VOICES.split(), "en") | _LANGUAGE_VOICES,
    default_voice="Bruno",
    sample_rate=SAMPLE_RATE,
    presets=("stable", "expressive"),
    default_preset="stable",
    cloning=True,
    markup=True,
)


def small(voices: dict[str, str], default_voice: str) -> Capabilities:
    """What a phoneme model offers."""
    return Capabilities(voices, default_voice, SAMPLE_RATE, speed=(0.5, 2.0))


@dataclass(frozen=True)
class Unpinned:
    """Files whose hashes the project does not know. The first fetch records them."""

    repo: str
    revision: str
    paths: tuple[str, ...]
    named_by: tuple[str, ...] = ()  # keys of the first file, which is JSON, that name further files


@dataclass(frozen=True)
class Entry:
    name: str  # also its folder under the weights root
    family: str
    megabytes: int
    licence: str
    licence_url: str
    published: Capabilities
    shipped: Path | None = None
    unpinned: Unpinned | None = None

    @property
    def notice(self) -> str:
        return f"The weights of {self.name} are under this licence: {self.licence}. See {self.licence_url}"

    def shipped_pins(self) -> Pins:
        return Pins.read(self.shipped) if self.shipped else Pins.none()

    def pins(self, root: Path) -> Pins:
        if self.unpinned is None:
            return self.shipped_pins()
        if not (root / self.name / RECORD).is_file():
            raise LoadError(f"{root} has no {self.name}/{RECORD}. Run: kitten-speech fetch --model {self.name} {root}")
        return Pins.read(root / self.name / RECORD)

    def on_disk(self, root: Path) -> bool:
        try:
            return not self.pins(root).problems(root)
        except LoadError:
            return False


def _kitten(size: str, repo: str, megabytes: int) -> Entry:
    voices = small(dict.fromkeys(_ENGLISH_VOICES.split()[:8], "en"), "Leo")
    files = Unpinned(f"KittenML/{repo}", "main", ("config.json",), named_by=("model_file", "voices"))
    url = f"https://huggingface.co/{files.repo}"
    return Entry(f"kitten-{size}", "kitten", megabytes, "Apache-2.0", url, voices, unpinned=files)


_ENTRIES = (
    Entry(
        DEFAULT_MODEL,
        "kitten2",
        2080,
        "Stellon Labs Community License (limits commercial use)",
        "https://huggingface.co/KittenML/kitten-tts-2/blob/main/LICENSE.md",
        KITTEN2,
        PROJECT_PINS,
    ),
    _kitten("nano", "kitten-tts-nano-0.8-fp32", 56),
    _kitten("nano-int8", "kitten-tts-nano-0.8-int8", 25),
    _kitten("micro", "kitten-tts-micro-0.8", 41),
    _kitten("mini", "kitten-tts-mini-0.8", 80),
    Entry(
        "kokoro",
        "kokoro",
        340,
        "Apache-2.0",
        "https://huggingface.co/onnx-community/Kokoro-82M-v1.0-ONNX",
        small(dict.fromkeys(_KOKORO_VOICES.split(), "en"), "af_heart"),
        PROJECT_PINS.with_name("kokoro.json"),
        Unpinned(
            "onnx-community/Kokoro-82M-v1.0-ONNX",
            "1939ad2a8e416c0acfeecc08a694d14ef25f2231",
            tuple(f"voices/{name}.bin" for name in _KOKORO_VOICES.split()),
        ),
    ),
    Entry(
        "piper",
        "piper",
        64,
        "MIT",
        "https://huggingface.co/rhasspy/piper-voices",
        small({"en_US-ljspeech-medium": "en"}, "en_US-ljspeech-medium"),
        PROJECT_PINS.with_name("piper.json"),
    ),
)
MODELS = {entry.name: entry for entry in _ENTRIES}


def find(name: str) -> Entry:
    """KittenTTS 0.8 also answers to its repositories' names."""
    aliases: dict[str, Entry] = {}
    for entry in _ENTRIES:
        if entry.family == "kitten" and entry.unpinned:
            for alias in (entry.unpinned.repo, entry.unpinned.repo.removesuffix("-fp32")):
                aliases |= {alias: entry, alias.removeprefix("KittenML/"): entry}
    return aliases.get(name) or MODELS[choose("model", name, MODELS)]
