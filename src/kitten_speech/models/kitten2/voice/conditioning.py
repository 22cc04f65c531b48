"""The tensors with which Kitten TTS 2 speaks in a voice, and their check when they come from a voice file."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kitten_speech.errors import RequestError
from kitten_speech.voices.voice import Voice

FAMILY = "kitten2"
CODEBOOK = 6561
X_VECTOR = 192
# Each tensor's type and shape; a range stands for a length that varies.
LAYOUT: dict[str, tuple[str, tuple[range | int, ...]]] = {
    "speaker": ("<f4", (512,)),
    "tokens": ("<i4", (range(1, 1001),)),
    "prompt_tokens": ("<i4", (range(1, 251),)),
    "prompt_mel": ("<f4", (range(2, 502), 80)),
    "x_vector": ("<f4", (X_VECTOR,)),
}


@dataclass(frozen=True, eq=False)
class Conditioning:
    digest: str
    built_in_voice: str  # its name, or nothing for a cloned voice
    transcript: str
    speaker: NDArray[np.float32]  # these two are for the language model
    tokens: NDArray[np.int32]
    prompt_tokens: NDArray[np.int32]  # these three are for the flow
    prompt_mel: NDArray[np.float32]
    x_vector: NDArray[np.float32]

    @classmethod
    def of(cls, voice: Voice, encoder_id: str, built_in_voice: str = "") -> Self:
        """Check a voice. Refuses one that other encoders made, or whose tensors the networks could not take."""
        if (voice.family, voice.encoder) != (FAMILY, encoder_id):
            raise RequestError("the voice was cloned with other weights than these. Clone it again.")
        if problem := _problem(voice):
            raise RequestError(f"this is not a usable voice: {problem}. Clone the voice again.")
        return cls(voice.digest, built_in_voice, voice.transcript, **voice.tensors)


def _problem(voice: Voice) -> str | None:
    tensors = voice.tensors
    if set(tensors) != set(LAYOUT):
        return f"its tensors are not {', '.join(LAYOUT)}"
    for name, (dtype, shape) in LAYOUT.items():
        if not _fits(tensors[name], dtype, shape):
            return f"its {name} does not fit the model"
    spare_frames = len(tensors["prompt_mel"]) - 2 * len(tensors["prompt_tokens"])
    if not 0 <= spare_frames < 4:
        return "its prompt_mel does not fit its prompt_tokens"
    if not voice.transcript.strip():
        return "its transcript is empty"
    return None


def _fits(tensor: NDArray[Any], dtype: str, shape: tuple[range | int, ...]) -> bool:
    if tensor.dtype != dtype or tensor.ndim != len(shape):
        return False
    for size, expected in zip(tensor.shape, shape, strict=True):
        allowed = expected if isinstance(expected, range) else [expected]
        if size not in allowed:
            return False
    if dtype == "<f4":
        return bool(np.isfinite(tensor).all())
    return bool(((tensor >= 0) & (tensor < CODEBOOK)).all())
