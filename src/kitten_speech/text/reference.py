"""kittenml's own text handling."""

import functools
import importlib.util
import re
from pathlib import Path
from types import ModuleType

from kitten_speech.errors import RequestError
from kitten_speech.job import Job


@functools.cache
def kittenml_text() -> ModuleType:
    """`kittenml.kittentts2.text`, loaded from its file because its package imports torch and the module does not."""
    package = importlib.util.find_spec("kittenml")
    assert package is not None and package.origin is not None
    spec = importlib.util.spec_from_file_location("kittenml_text", Path(package.origin).parent / "kittentts2/text.py")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def split(text: str, *, normalize: bool, max_chars: int, min_chars: int, job: Job) -> list[str]:
    """The chunks that kittenml's generate would speak."""
    upstream = kittenml_text()
    with job.interruptible():  # seconds of pure Python for a long text
        spoken = upstream.normalize_text(text, normalize=normalize)
    # An emotion tag says how to speak, so alone it is nothing to speak. <laugh> is.
    require_words(re.sub(rf"\[({'|'.join(upstream.EXPRESSION_TAGS)})\]", "", spoken, flags=re.IGNORECASE))
    chunks: list[str] = upstream.split_for_synthesis(spoken, max_chars=max_chars, min_chars=min_chars)
    return chunks


def without_markup(text: str) -> str:
    """For a model that would read the tags aloud."""
    upstream = kittenml_text()
    tags = rf"\[({'|'.join(upstream.EXPRESSION_TAGS)})\]|<({'|'.join(upstream.VOCAL_EVENT_TAGS)})>"
    return " ".join(re.sub(r"\(\(\(([^()]*)\)\)\)", r"\1", re.sub(tags, " ", text, flags=re.IGNORECASE)).split())


def require_words(spoken: str) -> None:
    if not any(character.isalnum() for character in spoken):
        raise RequestError("input has nothing to speak. It needs at least one letter or digit.")
