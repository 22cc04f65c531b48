"""The Kokoro family."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from kitten_speech.capabilities import Capabilities
from kitten_speech.engines.family import Model
from kitten_speech.engines.phoneme.family import PhonemeFamily, model_folder, phoneme_capabilities
from kitten_speech.models.entry import Entry, Unpinned
from kitten_speech.options import Options

if TYPE_CHECKING:
    from kitten_speech.engines.base import Engine

REPO = "onnx-community/Kokoro-82M-v1.0-ONNX"
REVISION = "1939ad2a8e416c0acfeecc08a694d14ef25f2231"
DEFAULT_VOICE = "af_heart"
VOICES = """
    af_heart af_alloy af_aoede af_bella af_jessica af_kore af_nicole af_nova af_river af_sarah af_sky am_adam am_echo
    am_eric am_fenrir am_liam am_michael am_onyx am_puck am_santa bf_alice bf_emma bf_isabella bf_lily bm_daniel
    bm_fable bm_george bm_lewis
""".split()  # noqa: SIM905
OPENAI_VOICES = {
    "alloy": "af_alloy",
    "ash": "am_adam",
    "ballad": "bm_george",
    "cedar": "am_michael",
    "coral": "af_heart",
    "echo": "am_echo",
    "fable": "bm_fable",
    "marin": "af_sarah",
    "nova": "af_nova",
    "onyx": "am_onyx",
    "sage": "af_river",
    "shimmer": "af_bella",
    "verse": "am_puck",
}


class Kokoro(PhonemeFamily[Options]):
    title = "Kokoro"
    options_type = Options
    entries = (
        Entry(
            name="kokoro",
            megabytes=340,
            licence="Apache-2.0",
            licence_url=f"https://huggingface.co/{REPO}",
            published=phoneme_capabilities(dict.fromkeys(VOICES, "en"), DEFAULT_VOICE, OPENAI_VOICES),
            shipped=Path(__file__).with_name("pins.json"),
            unpinned=Unpinned(REPO, REVISION, tuple(f"voices/{name}.bin" for name in VOICES)),
        ),
    )

    def describe_folder(self, folder: Path) -> Capabilities:
        _read_vocabulary(folder)
        names = sorted(path.stem for path in folder.glob("voices/[ab][fm]_*.bin"))
        if not names:
            raise ValueError("voices/ has no English voice")
        return phoneme_capabilities(dict.fromkeys(names, "en"), DEFAULT_VOICE, OPENAI_VOICES)

    def load(self, model: Model[Options]) -> "Engine":
        from kitten_speech.engines.kokoro.engine import KokoroEngine

        vocabulary = _read_vocabulary(model_folder(model.root, model.options))
        return KokoroEngine(model, vocabulary).warm(model.warm_voices)


def _read_vocabulary(folder: Path) -> dict[str, int]:
    return dict(json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"])


FAMILY = Kokoro()
