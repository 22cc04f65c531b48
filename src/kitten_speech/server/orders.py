"""Reads a client's fields, whichever protocol they came by, into an order for a worker."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import regex

from kitten_speech.audio.encode import MEDIA_TYPES, TELEPHONE_FORMATS, possible_rates
from kitten_speech.core.capabilities import Capabilities
from kitten_speech.core.request import Request
from kitten_speech.errors import RequestError, quoted
from kitten_speech.pipeline.prepare import prepare
from kitten_speech.server.instructions import with_instructions
from kitten_speech.server.tools import ServedTool
from kitten_speech.text.parse import markup
from kitten_speech.text.pronounce.foreign import ForeignWords
from kitten_speech.text.script import asks_for_phonemes
from kitten_speech.voices import saved
from kitten_speech.voices.resolver import ResolvedVoice, SavedVoices
from kitten_speech.voices.voice import Voice
from kitten_speech.worker.cloning import reference

OPENAI_VOICES = "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse".split()  # noqa: SIM905
SERVERS_FIELDS = ("model", "response_format", "stream_format", "sample_rate")  # the others are the worker's
FOREIGN_WORDS = "foreign_words"  # among the ignored fields, if words in another script are left out
MIN_RATE = 8000
MAX_RATE = 48000
TELEPHONE_RATE = 8000


@dataclass(frozen=True)
class Output:
    """The form in which the client wants its audio."""

    format: str
    rate: int


@dataclass(frozen=True)
class Order:
    speech: dict[str, Any]  # the request, as the worker takes it
    output: Output
    files: Mapping[str, bytes] = field(default_factory=dict)  # for the job's folder
    ignored: Sequence[str] = ()  # the names of the fields that change nothing


def read_order(tool: ServedTool, fields: Mapping[str, Any], *, early: bool) -> Order:
    """Check a client's fields. With `early`, the audio is written as it is made, if the tool can do that."""
    offered = tool.offered
    output = read_output(fields, offered.sample_rate)
    given = {name: value for name, value in fields.items() if name not in SERVERS_FIELDS}
    given |= {"voice": _voice(fields.get("voice"), offered), "speed": _number(fields.get("speed"))}
    request = Request.parse(given)

    ignored = offered.unknown_settings(request)
    if template := tool.parsed_options.instructions:
        request = with_instructions(request, template)
    elif request.instructions and not offered.instructions:
        ignored.insert(0, "instructions")
        request = request.model_copy(update={"instructions": ""})

    offered.check_length(len(request.input))
    if tool.parsed_options.text == "clean":
        renamed = _with_our_voice_names(request.input, offered)
        if len(renamed) <= offered.max_input_chars:
            request = request.model_copy(update={"input": renamed})
        if not offered.phonemes and asks_for_phonemes(request.input):
            ignored.append("phonemes")
    prepared = prepare(request, tool.model, SavedVoices(files=False), ignore_unknown=True)
    speech = prepared.request.flat()
    speech["stream"] = request.stream or (early and offered.stream)
    if prepared.has_foreign_words:
        ignored.append(FOREIGN_WORDS)
    files = {}
    if prepared.voice.cloned:
        speech["voice_references"] = "voice.json"
        files["voice.json"] = _voice_file(prepared.voice.cloned)
    named = {name: voice.cloned for name, voice in prepared.named_voices.items() if voice.cloned}
    for number, (name, voice) in enumerate(named.items()):
        file_name = f"voice-{number}.json"
        speech.setdefault("named_voices", {})[name] = file_name
        files[file_name] = _voice_file(voice)
    return Order(speech, output, files, ignored)


def foreign_words(tool: ServedTool, voice: str) -> ForeignWords:
    def language_of(name: str) -> str:
        return ResolvedVoice.of(name, saved.cloned_voice(name, tool.offered), tool.offered).language

    return ForeignWords(voice, language_of, tool.parsed_options, tool.offered)


def _voice_file(voice: Voice) -> bytes:
    return json.dumps({"references": [reference(voice)]}).encode()


def _with_our_voice_names(text: str, offered: Capabilities) -> str:
    """Replace OpenAI's names of voices in the text's [voice:NAME] tags."""

    def renamed(tag: regex.Match[str]) -> str:
        ours = _voice(tag["name"].strip(), offered)
        return tag[0] if ours == tag["name"].strip() else f"[voice:{ours}]"

    return markup.VOICE.sub(renamed, text)


def choice(fields: Mapping[str, Any], key: str, allowed: Sequence[str]) -> str | None:
    if fields.get(key) not in (None, *allowed):
        raise RequestError(f"unknown {key} {quoted(fields[key])}. Allowed: {', '.join(allowed)}.")
    return fields.get(key)


def read_output(fields: Mapping[str, Any], models_rate: int) -> Output:
    name = choice(fields, "response_format", list(MEDIA_TYPES)) or "mp3"
    wanted = _number(fields.get("sample_rate"))
    if wanted is None:
        return Output(name, TELEPHONE_RATE if name in TELEPHONE_FORMATS else models_rate)
    if not isinstance(wanted, int | float) or not MIN_RATE <= wanted <= MAX_RATE or wanted % 1:
        raise RequestError(f"sample_rate {quoted(wanted)} is not offered. Allowed: {MIN_RATE} to {MAX_RATE}.")
    rates = [rate for rate in possible_rates(name) if MIN_RATE <= rate <= MAX_RATE]
    if rates and wanted not in rates:
        raise RequestError(f"{name} cannot have sample_rate {wanted:g}. Allowed: {', '.join(map(str, rates))}.")
    return Output(name, int(wanted))


def _number(value: object) -> object:
    """Read a number from a string too: some clients send what was typed into a form, such as "1.0"."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return float(value)
    return value


def _voice(voice: object, offered: Capabilities) -> object:
    """One of OpenAI's names becomes the voice that stands for it, unless the user has a voice of that name."""
    if isinstance(voice, dict):
        voice = voice.get("id", voice)
    if not isinstance(voice, str):
        return voice
    alias = voice.casefold()
    if alias not in OPENAI_VOICES or alias in map(str.casefold, saved.all_voices(offered)):
        return voice
    ours = offered.openai_voices.get(alias, "")
    return ours if ours in offered.voices else offered.default_voice
