"""Text to IPA, with the espeak-ng that kittenml installs."""

import contextlib
import functools
import logging
import os
from pathlib import Path
from typing import Any

from kitten_speech.errors import LoadError


@functools.cache
def backend(language: str) -> Any:
    import espeakng_loader
    from phonemizer.backend import EspeakBackend

    EspeakBackend.set_library(espeakng_loader.get_library_path())
    os.environ["ESPEAK_DATA_PATH"] = espeakng_loader.get_data_path()
    quiet = logging.Logger("phonemizer", logging.ERROR)  # its warnings quote the text
    known = EspeakBackend.supported_languages()
    # espeak takes "en" for British English, and "fr" for "fr-fr"; phonemizer wants the full codes.
    names = [name for name in (language, "en-gb" if language == "en" else f"{language}-{language}") if name in known]
    if not names:
        raise LoadError(f"espeak-ng has no language {language!r}, which this voice needs.")
    made = EspeakBackend(
        names[0], preserve_punctuation=True, with_stress=True, language_switch="remove-flags", logger=quiet
    )
    remove_library_copy(made)
    return made


def remove_library_copy(espeak_backend: Any) -> None:
    """phonemizer loads a temporary copy of espeak, and removes it only at an orderly exit, which a worker never has."""
    api = espeak_backend._espeak._espeak
    folder = Path(api._tempdir)
    (folder / api.library_path.name).unlink()
    with contextlib.suppress(OSError):  # it also holds a link to espeak's data if the path of that is very long
        folder.rmdir()


def phonemes(text: str, language: str) -> str:
    return " ".join(backend(language).phonemize([text.replace("\0", " ")], strip=True)).strip()
