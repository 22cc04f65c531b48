"""Finds the families, their models and their options. This imports no torch, so refusals come at once."""

import functools
import importlib
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field
from pydantic.fields import FieldInfo

from kitten_speech.core.capabilities import Capabilities, choose
from kitten_speech.core.fields import bounds
from kitten_speech.core.languages import language_code, parse_language
from kitten_speech.core.options import Options
from kitten_speech.core.request import Request
from kitten_speech.errors import LoadError, misspelled, quoted, suggestion
from kitten_speech.hub.model_info import ModelInfo
from kitten_speech.models.family import Family
from kitten_speech.voices.blends import voices_in

FAMILIES = (  # folders beside this file
    "kitten2",
    "kitten08",
    "kokoro",
    "piper",
    "pocket",
    "kyutai",
    "breeze",
)
CLONE_PREFIX = "clone_"  # of the daemon's options for cloning
DEFAULT_MODEL = "kitten-tts-2"
FALLBACK_MODEL = "piper"  # for `say`, when the default cannot be fetched
log = logging.getLogger(__name__)


def families() -> Iterator[Family[Any]]:
    """Yield the families, importing each when the iteration reaches it."""
    for folder in FAMILIES:
        yield importlib.import_module(f"{__package__}.{folder}.family").FAMILY


def models() -> list[ModelInfo]:
    return [info for family in families() for info in family.models]


def find(name: str | None = None) -> tuple[Family[Any], ModelInfo]:
    """Return the model with this name, in any letter case, or with this alias. None means the default."""
    if name is None:
        name = DEFAULT_MODEL
    for family in families():
        for info in family.models:
            if name == info.name or name in info.aliases:
                return family, info
    return find(choose("model", name, [info.name for info in models()]))


def model_of_voice(voice: str) -> str | None:
    """Return the first model that has this voice or blend, or can fetch it. This uses no network."""
    for family in families():
        store = family.voice_store()
        for info in family.models:
            known = {name.casefold() for name in info.published.voices}
            if all(name.casefold() in known or (store and store.may_have(name)) for name in voices_in(voice)):
                return info.name
    return None


def model_of_language(language: str) -> str:
    """Return the default model, or for a language that it lacks the one with the largest catalog of voices."""
    tag = parse_language(language)
    return FALLBACK_MODEL if tag and language_code(tag) not in find()[1].published.languages else DEFAULT_MODEL


def model_of_cloned_voice(voice_family: str | None) -> str | None:
    takers = (info for info in models() if info.published.cloning and info.published.voice_family == voice_family)
    return next((info.name for info in takers), None)


@functools.cache
def sampling_fields() -> dict[str, FieldInfo]:
    """Return the per-request settings of all families, by name.

    One that several have gets the widest of their ranges.
    """
    declared: defaultdict[str, list[FieldInfo]] = defaultdict(list)
    for info in models():
        for name, field in info.published.sampling.model_fields.items():
            declared[name].append(field)
    return {name: _widest(fields) for name, fields in declared.items()}


def _widest(fields: Sequence[FieldInfo]) -> FieldInfo:
    first = fields[0]
    lows, highs = zip(*map(bounds, fields), strict=True)
    description = first.description
    if len(set(lows)) > 1 or len(set(highs)) > 1:
        description = f"{description} Some models allow less of the range."
    declaration = Field(ge=min(lows), le=max(highs), description=description)
    annotation: Any = Annotated[first.annotation, declaration]
    return FieldInfo.from_annotated_attribute(annotation, None)


def ignored_settings(request: Request, capabilities: Capabilities) -> list[str]:
    """Return the request's settings that this model ignores, and that other models have."""
    return [name for name in capabilities.unknown_settings(request) if name in sampling_fields()]


def parse_options(fields: Mapping[str, Any]) -> Options:
    """Read a tool's flat `options` as the Options of the family that they name."""
    if "deterministic" in fields:
        raise LoadError(
            "the option deterministic is refused: torch's deterministic mode changes the vocoder's output, "
            "which then differs from the reference. Remove it; a seed already repeats bit for bit."
        )
    name = fields.get("model", DEFAULT_MODEL)
    if not isinstance(name, str):
        raise LoadError(f"bad option: model must be a name, not {quoted(name)}.")
    family, info = find(name)
    for key in fields:
        if key not in family.options_type.model_fields:
            _check_foreign_option(key, info)
    options: Options = family.parse_options({**fields, "model": info.name})
    return options


def refuse_unknown_options(fields: Mapping[str, Any]) -> None:
    """Refuse an option that does nothing. In the API no daemon reads the options, so that is a mistake."""
    family, _ = find(str(fields.get("model", DEFAULT_MODEL)))
    known = family.options_type.model_fields
    for key in fields:
        if key in known or key.startswith(CLONE_PREFIX) or key == "deterministic":  # which has a refusal of its own
            continue
        if key not in _all_options():
            raise LoadError(f"unknown option {quoted(key)}.{suggestion(key, known)} Allowed: {', '.join(known)}.")


def _all_options() -> set[str]:
    return {key for family in families() for key in family.options_type.model_fields}


def _check_foreign_option(key: str, info: ModelInfo) -> None:
    """Refuse another family's option, or a misspelled one. Any other is probably the daemon's, which gains new ones."""
    if key.startswith(CLONE_PREFIX):
        return
    if owner := next((other for other in families() if key in other.options_type.model_fields), None):
        raise LoadError(f"the option {key} is for {owner.title}, not {info.name}. Leave it out.")
    if meant := misspelled(key, _all_options()):
        raise LoadError(f"unknown option {quoted(key)}. Did you mean {meant}?")
    log.warning("kitten-speech has no option %s, and ignores it.", quoted(key))
