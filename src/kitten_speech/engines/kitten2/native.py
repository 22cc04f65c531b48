"""Loads the compiled kernel. Needs no torch, so that a missing kernel is reported at once."""

import ctypes
import functools
import importlib.util
import itertools
import os
from ctypes import POINTER, Structure, c_float, c_int64, c_void_p
from typing import Any

from kitten_speech.errors import LoadError

_TYPES = {"p": c_void_p, "i": c_int64, "f": c_float}
_ARGUMENTS = {  # these and the structures below are as in csrc/kernel.h
    "ks_isa": "i",
    "ks_pack": "ppppii",
    "ks_forward": "pppp",
    "ks_linear": "ppppiii",
    "ks_attend": "ppppppiiif",
    "ks_norm": "ppppiif",
    "ks_swiglu": "pppii",
    "ks_head": "ppppiii",
    "ks_pack_blocks": "pppii",
    "ks_activate": "pp",
    "ks_convolve": "pp",
    "ks_convolve_winograd": "pppp",
    "ks_attend_all": "pppppii",
    "ks_sweep": "pppi",
    "ks_spin": "pppi",
}
_NO_MEMORY, _OUTSIDE_CACHE = 1, 2


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Runtime(Structure):
    _fields_ = (*_fields(c_void_p, "isa parallel barrier"), ("threads", c_int64))


class Cache(Structure):
    _fields_ = (("prefix", c_void_p), ("prefix_length", c_int64), ("own", c_void_p), ("own_length", c_int64))


class Batch(Structure):
    _fields_ = (("tokens", c_int64), ("positions", c_void_p), ("caches", POINTER(Cache)), *_fields(c_void_p, "cos sin"))


class Layer(Structure):
    _fields_ = _fields(c_void_p, "attention_gain q_gain k_gain mlp_gain qkv out gate_up down")


class Model(Structure):
    _fields_ = (("layers", POINTER(Layer)), *_fields(c_int64, "depth hidden mlp heads kv_heads"), ("eps", c_float))


class Activation(Structure):
    _fields_ = (("kind", c_int64), *_fields(c_void_p, "first second"), ("constant", c_float))


class Convolution(Structure):
    _fields_ = (
        ("x", c_void_p),
        ("activation", Activation),
        *_fields(c_void_p, "blocks bias residual out"),
        *_fields(c_int64, "rows inputs outputs taps dilation before"),
    )


def check(status: int) -> None:
    """Raise what an entry point's result stands for."""
    if status == _NO_MEMORY:
        raise MemoryError
    if status == _OUTSIDE_CACHE:
        raise IndexError("a position is outside its sequence's cache")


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
    loaded.ks_isa.restype = c_void_p
    loaded.ks_sweep.restype = loaded.ks_spin.restype = c_int64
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
