"""All that Kitten TTS 2 needs to speak in a voice, as one safetensors file or one row of integers."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from kitten_speech.errors import RequestError

FORMAT = 1
MAX_BYTES = 1 << 20
MAX_TRANSCRIPT_CHARS = 2000
CODEBOOK = 6561
# Each array's type and shape; a range stands for a length that varies.
_LAYOUT: dict[str, tuple[str, tuple[range | int, ...]]] = {
    "speaker": ("<f4", (512,)),
    "tokens": ("<i4", (range(1, 1001),)),
    "prompt_tokens": ("<i4", (range(1, 251),)),
    "prompt_mel": ("<f4", (range(2, 502), 80)),
    "x_vector": ("<f4", (192,)),
}


@dataclass(frozen=True, eq=False)
class Voice:
    transcript: str
    model: str  # identifies the encoders that made the arrays
    speaker: NDArray[np.float32]  # these two are for the language model
    tokens: NDArray[np.int32]
    prompt_tokens: NDArray[np.int32]  # these three are for the flow
    prompt_mel: NDArray[np.float32]
    x_vector: NDArray[np.float32]

    @property
    def digest(self) -> str:
        arrays = b"".join(getattr(self, name).tobytes() for name in _LAYOUT)
        return hashlib.sha256(json.dumps([self.transcript, self.model]).encode() + arrays).hexdigest()

    def to_bytes(self) -> bytes:
        facts = {"format": FORMAT, "transcript": self.transcript, "model": self.model, "sha256": self.digest}
        # One key, because safetensors writes several in a random order.
        return save({name: np.ascontiguousarray(getattr(self, name)) for name in _LAYOUT}, {"voice": json.dumps(facts)})

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> Self:
        try:
            if len(data) > MAX_BYTES:
                raise ValueError("it is too large")
            arrays = load(data)
            facts = json.loads(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]["voice"])
            if facts["format"] != FORMAT:
                raise ValueError(f"it has format {facts['format']}, and this version reads format {FORMAT}")
            voice = cls(facts["transcript"], facts["model"], **arrays)
            voice._check()
            if voice.digest != facts["sha256"]:
                raise ValueError("it is damaged")
        except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            reason = error if type(error) is ValueError else "it was not made by kitten-speech, or is damaged"
            raise RequestError(f"{source} is not a usable voice: {reason}. Clone the voice again.") from None
        return voice

    def to_codes(self) -> list[int]:
        """The file as 16-bit integers. Its size is always even."""
        codes: list[int] = np.frombuffer(self.to_bytes(), "<u2").tolist()
        return codes

    @classmethod
    def from_codes(cls, rows: Any) -> Self:
        row = rows[0] if isinstance(rows, list) and len(rows) == 1 else None
        if not isinstance(row, list) or not all(type(code) is int and 0 <= code < 2**16 for code in row):
            raise RequestError("vq_codes must be one row of integers from 0 to 65535, as this tool's cloning makes.")
        return cls.from_bytes(np.array(row, "<u2").tobytes(), "vq_codes")

    def _check(self) -> None:
        for name, (dtype, shape) in _LAYOUT.items():
            array = getattr(self, name)
            sizes = [size if isinstance(size, range) else [size] for size in shape]
            fits = array.ndim == len(sizes) and all(n in allowed for n, allowed in zip(array.shape, sizes, strict=True))
            valid = np.isfinite(array) if dtype == "<f4" else (array >= 0) & (array < CODEBOOK)
            if array.dtype != dtype or not fits or not valid.all():
                raise ValueError(f"its {name} does not fit the model")
        if not 0 <= len(self.prompt_mel) - 2 * len(self.prompt_tokens) < 4:
            raise ValueError("its prompt_mel does not fit its prompt_tokens")
        if not 0 < len(self.transcript.encode().decode().strip()) <= MAX_TRANSCRIPT_CHARS:
            raise ValueError("its transcript is empty or too long")


def check_transcript(text: object) -> str:
    if not isinstance(text, str) or not any(each.isalnum() for each in text) or len(text) > MAX_TRANSCRIPT_CHARS:
        raise RequestError(f"a clip's transcript must be its words, in at most {MAX_TRANSCRIPT_CHARS} characters.")
    return text.encode(errors="ignore").decode().strip()
