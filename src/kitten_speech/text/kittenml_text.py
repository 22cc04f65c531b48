"""kittenml's text handling, for the families that use it as their reference. No other shared module uses kittenml."""

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.core.job import Job
from kitten_speech.text.kittenml_files import kittenml_module
from kitten_speech.text.parse.markup import read_emotions, without_markup


def normalize(text: str, *, spell_out: bool) -> str:
    """Tidy the text. With `spell_out`, also turn numbers and abbreviations into English words, which is slow."""
    return str(kittenml_module("text").normalize_text(text, normalize=spell_out))


def is_expressive(text: str) -> bool:
    """Tell whether the text has markup that switches on a model's emotion control."""
    return bool(kittenml_module("text").has_expression_tag(text))


def split(text: str, capabilities: Capabilities, job: Job, *, spell_out: bool) -> list[str]:
    """Return the chunks that kittenml's generate would speak."""
    if not capabilities.markup:
        text = str(without_markup(read_emotions(text)))
    with job.interruptible():  # seconds of pure Python for a long text
        spoken = normalize(text, spell_out=spell_out)
    shortest, longest = capabilities.chunk_chars
    return list(kittenml_module("text").split_for_synthesis(spoken, max_chars=longest, min_chars=shortest))
