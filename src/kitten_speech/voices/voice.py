"""A voice made from a clip: a family, an encoder id and tensors, as one safetensors file or one row of integers."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from kitten_speech.errors import RequestError

FORMAT = 1
MAX_BYTES = 1 << 20
MAX_TRANSCRIPT_CHARS = 2000
# Format 1 lets a file leave these two keys out.
_IMPLIED = {"family": "kitten2", "tensors": ["speaker", "tokens", "prompt_tokens", "prompt_mel", "x_vector"]}


@dataclass(frozen=True, eq=False)
class Voice:
    family: str
    encoder: str  # identifies the networks that made the tensors. The voice fits only weights that have the same
    transcript: str
    tensors: Mapping[str, NDArray[Any]]  # the family checks their names and shapes

    @cached_property
    def digest(self) -> str:
        content = b"".join(tensor.tobytes() for tensor in self.tensors.values())
        return hashlib.sha256(json.dumps([self.transcript, self.encoder]).encode() + content).hexdigest()

    def to_bytes(self) -> bytes:
        facts = {"format": FORMAT, "transcript": self.transcript, "model": self.encoder, "sha256": self.digest}
        for key, value in (("family", self.family), ("tensors", list(self.tensors))):
            if value != _IMPLIED[key]:
                facts[key] = value
        tensors = {name: np.ascontiguousarray(tensor) for name, tensor in self.tensors.items()}
        return save(tensors, {"voice": json.dumps(facts)})  # one key, because several are written in a random order

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> Self:
        """Read a voice file. `source` names it in the error."""
        try:
            if len(data) > MAX_BYTES:
                raise ValueError("it is too large")
            tensors = load(data)
            facts = _IMPLIED | json.loads(_metadata(data)["voice"])
            if facts["format"] != FORMAT:
                raise ValueError(f"it has format {facts['format']}, and this version reads format {FORMAT}")
            in_order = {name: tensors[name] for name in facts["tensors"]}
            voice = cls(facts["family"], facts["model"], facts["transcript"], in_order)
            voice.transcript.encode()  # raises for a lone surrogate
            if len(voice.transcript.strip()) > MAX_TRANSCRIPT_CHARS:
                raise ValueError("its transcript is too long")
            if voice.digest != facts["sha256"] or len(in_order) != len(tensors):
                raise ValueError("it is damaged")
        except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            reason = error if type(error) is ValueError else "it was not made by kitten-speech, or is damaged"
            raise RequestError(f"{source} is not a usable voice: {reason}. Clone the voice again.") from None
        return voice

    def to_codes(self) -> list[int]:
        """Return the file as 16-bit integers. Its size is always even."""
        codes: list[int] = np.frombuffer(self.to_bytes(), "<u2").tolist()
        return codes

    @classmethod
    def from_codes(cls, rows: Any) -> Self:
        """Read the `vq_codes` of the worker protocol: a list that holds one row from `to_codes`."""
        row = rows[0] if isinstance(rows, list) and len(rows) == 1 else None
        if not isinstance(row, list) or not all(type(code) is int and 0 <= code < 2**16 for code in row):
            raise RequestError("vq_codes must be one row of integers from 0 to 65535, as this tool's cloning makes.")
        return cls.from_bytes(np.array(row, "<u2").tobytes(), "vq_codes")


def family_of(path: Path) -> str | None:
    """Read a voice's family from its file's header alone. None if that cannot be read."""
    try:
        with safe_open(path, "numpy") as file:
            return str((_IMPLIED | json.loads(file.metadata()["voice"]))["family"])
    except (OSError, SafetensorError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _metadata(data: bytes) -> Any:
    """Read the metadata, which safetensors gives for a file but not for bytes."""
    header_bytes = int.from_bytes(data[:8], "little")
    return json.loads(data[8 : 8 + header_bytes])["__metadata__"]


def check_transcript(text: object, *, needed: bool = True) -> str:
    if not needed and (text is None or (isinstance(text, str) and not text.strip())):
        return ""
    if not isinstance(text, str) or not any(each.isalnum() for each in text) or len(text) > MAX_TRANSCRIPT_CHARS:
        raise RequestError(f"a clip's transcript must be its words, in at most {MAX_TRANSCRIPT_CHARS} characters.")
    return text.encode(errors="ignore").decode().strip()
