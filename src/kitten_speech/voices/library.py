"""The user's cloned voices: one file each, in the data folder."""

import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs
import regex

from kitten_speech.core.capabilities import Capabilities, choose, folded
from kitten_speech.errors import RequestError, quoted
from kitten_speech.system.files import output_file
from kitten_speech.voices.voice import MAX_BYTES, Voice, family_of

SUFFIX = ".safetensors"
_IN_A_WORD = r"\p{L}\p{N}\p{M}\u200c\u200d_"  # with the vowel signs and joiners that many scripts need
_NAME = regex.compile(rf"[\p{{L}}\p{{N}}]([{_IN_A_WORD} -]{{0,46}}[{_IN_A_WORD}])?")


def folder() -> Path:
    return platformdirs.user_data_path("kitten-speech") / "voices"


def paths() -> dict[str, Path]:
    """Return the file of each saved voice, by name."""
    return {path.stem: path for path in sorted(folder().glob(f"*{SUFFIX}"))}


def paths_for(capabilities: Capabilities) -> dict[str, Path]:
    """List the saved voices that this model may take. A damaged one is among them, so that its user is told."""
    if not capabilities.cloning:
        return {}
    return {name: path for name, path in paths().items() if family_of(path) in (None, capabilities.voice_family)}


def all_voices(capabilities: Capabilities) -> list[str]:
    """List a model's built-in voices, and then the cloned ones if it can speak in those."""
    return list(dict.fromkeys([*capabilities.voices, *paths_for(capabilities)]))


def read(path: Path) -> Voice:
    try:
        with path.open("rb") as file:
            return Voice.from_bytes(file.read(MAX_BYTES + 1), path.name)
    except OSError as error:
        raise RequestError(f"cannot read the voice {path}: {error.strerror}.") from None


def cloned_voice(name: str, capabilities: Capabilities) -> Voice | None:
    """Read a saved voice, or return None for a built-in one."""
    if not name or not capabilities.cloning:
        return None
    own = paths_for(capabilities)
    name = choose("voice", name, [*capabilities.voices, *own])
    return None if name in capabilities.voices else read(own[name])


def path_for(name: str, built_in: Iterable[str], *, replace: bool = False) -> Path:
    """Return the path for a new voice. Refuses a name that is unusable, taken, or among `built_in`."""
    if not _NAME.fullmatch(name):
        raise RequestError(f"{quoted(name)} cannot name a voice. Use up to 48 letters, digits, spaces, - and _.")
    if folded(name) in map(folded, built_in):
        raise RequestError(f"{name} is a built-in voice. Choose another name.")
    taken = [path for other, path in paths().items() if folded(other) == folded(name)]
    if taken and not replace:
        raise RequestError(f"there is a voice named {taken[0].stem} already. Choose another name, or remove it first.")
    return taken[0] if taken else folder() / f"{name}{SUFFIX}"


def save(name: str, voice: Voice, built_in: Iterable[str], *, replace: bool = False) -> Path:
    path = path_for(name, built_in, replace=replace)
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with output_file(path) as scratch, scratch.open("wb") as file:
        file.write(voice.to_bytes())
        file.flush()
        os.fsync(file.fileno())  # the clip may be gone, so this is the only copy
    return path


def remove(name: str) -> str:
    own = paths()
    name = choose("saved voice", name, own)
    own[name].unlink(missing_ok=True)
    return name
