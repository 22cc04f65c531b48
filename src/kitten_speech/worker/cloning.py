"""The protocol's cloning: clips to `voice.json`, and `voice.json` back to a voice."""

import json
from pathlib import Path
from typing import Any

from kitten_speech.audio.clip import usable_clip
from kitten_speech.engines.loaded import LoadedModel
from kitten_speech.errors import RequestError, quoted
from kitten_speech.job import Job
from kitten_speech.models.voice import Voice, check_transcript

MAX_JSON_BYTES = 32 << 20
MAX_CLIPS = 8


def reference(voice: Voice) -> dict[str, Any]:
    """The daemon keeps these three keys and no more, so the codes hold the whole voice."""
    codes = voice.to_codes()
    return {"text": voice.transcript, "frames": len(codes), "vq_codes": [codes]}


def clone(loaded: LoadedModel, folder: Path, name: object, job: Job) -> bytes:
    """The content of voice.json."""
    voices, entries = [], _references(folder, name)
    for entry in entries:
        transcript = check_transcript(entry.get("text"))
        with usable_clip(_inside(folder, entry.get("audio")), quoted(entry.get("audio"))) as clip:
            voices.append(loaded.clone(clip, transcript, job))
        job.on_progress(len(voices), len(entries))
    return json.dumps({"references": [reference(voice) for voice in voices]}, separators=(",", ":")).encode()


def read_voice(folder: Path, name: object) -> Voice:
    """The model takes one reference, so of several the first is used."""
    entry = _references(folder, name)[0]
    voice = Voice.from_codes(entry.get("vq_codes"))
    if entry.get("frames", len(entry["vq_codes"][0])) != len(entry["vq_codes"][0]):
        raise RequestError("frames must be the number of vq_codes in the row.")
    return voice


def _inside(folder: Path, name: object) -> Path:
    try:
        path = (folder / name).resolve(strict=True) if isinstance(name, str) else folder
    except (OSError, ValueError, RuntimeError):
        path = folder
    if path.parent != folder.resolve() or not path.is_file():
        raise RequestError(f"{quoted(name)} is not the name of a file in the job's folder.")
    return path


def _references(folder: Path, name: object) -> list[dict[str, Any]]:
    path = _inside(folder, name)
    if path.stat().st_size > MAX_JSON_BYTES:
        raise RequestError(f"{quoted(name)} is too large. Allowed: {MAX_JSON_BYTES} bytes.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise RequestError(f"{quoted(name)} is not JSON.") from None
    entries = content.get("references") if isinstance(content, dict) else content
    if not (isinstance(entries, list) and 0 < len(entries) <= MAX_CLIPS and all(type(e) is dict for e in entries)):
        raise RequestError(f"{quoted(name)} must hold a list of 1 to {MAX_CLIPS} references.")
    return entries
