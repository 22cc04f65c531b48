"""Loads the compiled kernel. Needs no torch, so that a missing kernel is reported at once."""

import ctypes
import functools
import importlib.util
import itertools
import os

from kitten_speech.errors import LoadError

_TYPES = {"p": ctypes.c_void_p, "i": ctypes.c_int64, "f": ctypes.c_float}
_ARGUMENTS = {  # as in csrc/kernel.h
    "ks_isa": "i",
    "ks_pack": "ppppii",
    "ks_linear": "ppppiii",
    "ks_attend": "pppppppppiiiif",
    "ks_norm": "ppppiif",
    "ks_swiglu": "pppii",
    "ks_head": "ppppiii",
    "ks_pack_blocks": "pppii",
    "ks_convolve": "pppppppiiiiii",
    "ks_attend_all": "pppppii",
    "ks_sweep": "pppi",
    "ks_spin": "pppi",
}


class Runtime(ctypes.Structure):
    _fields_ = (("isa", ctypes.c_void_p), ("parallel", ctypes.c_void_p), ("threads", ctypes.c_int64))


@functools.cache
def library() -> ctypes.CDLL:
    spec = importlib.util.find_spec(f"{__package__}._kernel")
    if spec is None or spec.origin is None:
        raise LoadError(
            "lm_decode ternary and audio_decode tuned need the C kernel, which was not built when kitten-speech was "
            "installed. Install a C compiler (gcc or clang) and then kitten-speech again, or use the slower lm_decode "
            "eager with audio_decode reference."
        )
    loaded = ctypes.CDLL(spec.origin)
    for name, arguments in _ARGUMENTS.items():
        getattr(loaded, name).argtypes = [_TYPES[letter] for letter in arguments]
    loaded.ks_isa.restype = ctypes.c_void_p
    loaded.ks_sweep.restype = loaded.ks_spin.restype = ctypes.c_int64
    return loaded


def instruction_sets() -> dict[str, int]:
    """Those that this CPU runs, fastest first, each with its address."""
    addresses = itertools.takewhile(bool, map(library().ks_isa, itertools.count()))
    return {(ctypes.c_char_p.from_address(address).value or b"").decode(): address for address in addresses}


def choose_isa(name: str | None = None) -> int:
    available = instruction_sets()
    name = name or os.environ.get("KITTEN_SPEECH_ISA") or next(iter(available))
    if name not in available:
        raise LoadError(f"KITTEN_SPEECH_ISA is {name!r}, but this CPU runs only: {', '.join(available)}.")
    return available[name]
