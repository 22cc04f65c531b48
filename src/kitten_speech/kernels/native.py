"""Loads the compiled kernel. Needs no torch, so that a missing kernel is reported at once."""

import ctypes
import functools
import importlib.util
import itertools
import os
from ctypes import POINTER, Structure, c_float, c_int64, c_void_p

from kitten_speech.errors import LoadError

# The structures, the argument types and the statuses mirror csrc/kernel.h, which says what each means.
_NO_MEMORY, _OUTSIDE_CACHE = 1, 2
_PTR, _INT, _FLOAT = c_void_p, c_int64, c_float
_ARGUMENT_TYPES = {
    "ks_isa": (_INT,),
    "ks_pack": (_PTR, _PTR, _PTR, _PTR, _INT, _INT),
    "ks_forward": (_PTR, _PTR, _PTR, _PTR),
    "ks_linear": (_PTR, _PTR, _PTR, _PTR, _INT, _INT, _INT),
    "ks_attend": (_PTR, _PTR, _PTR, _PTR, _PTR, _PTR, _INT, _INT, _INT, _FLOAT),
    "ks_norm": (_PTR, _PTR, _PTR, _PTR, _INT, _INT, _FLOAT),
    "ks_swiglu": (_PTR, _PTR, _PTR, _INT, _INT),
    "ks_head": (_PTR, _PTR, _PTR, _PTR, _INT, _INT, _INT),
    "ks_pack_blocks": (_PTR, _PTR, _PTR, _INT, _INT),
    "ks_activate": (_PTR, _PTR),
    "ks_convolve": (_PTR, _PTR),
    "ks_convolve_winograd": (_PTR, _PTR, _PTR, _PTR),
    "ks_attend_all": (_PTR, _PTR, _PTR, _PTR, _PTR, _INT, _INT),
    "ks_measure_bandwidth": (_PTR, _PTR, _PTR, _INT),
    "ks_measure_ops": (_PTR, _PTR, _PTR, _INT),
}


class Runtime(Structure):
    _fields_ = (("isa", _PTR), ("parallel", _PTR), ("barrier", _PTR), ("threads", _INT))


class Cache(Structure):
    _fields_ = (("prefix", _PTR), ("prefix_length", _INT), ("own", _PTR), ("own_length", _INT))


class Batch(Structure):
    _fields_ = (("tokens", _INT), ("positions", _PTR), ("caches", POINTER(Cache)), ("cos", _PTR), ("sin", _PTR))


class Layer(Structure):
    _fields_ = (
        ("attention_gain", _PTR),
        ("q_gain", _PTR),
        ("k_gain", _PTR),
        ("mlp_gain", _PTR),
        ("qkv", _PTR),
        ("out", _PTR),
        ("gate_up", _PTR),
        ("down", _PTR),
    )


class Model(Structure):
    _fields_ = (
        ("layers", POINTER(Layer)),
        ("depth", _INT),
        ("hidden", _INT),
        ("mlp", _INT),
        ("heads", _INT),
        ("kv_heads", _INT),
        ("eps", _FLOAT),
    )


class Activation(Structure):
    _fields_ = (("kind", _INT), ("first", _PTR), ("second", _PTR), ("constant", _FLOAT))


class Convolution(Structure):
    _fields_ = (
        ("x", _PTR),
        ("activation", Activation),
        ("blocks", _PTR),
        ("bias", _PTR),
        ("residual", _PTR),
        ("out", _PTR),
        ("rows", _INT),
        ("inputs", _INT),
        ("outputs", _INT),
        ("taps", _INT),
        ("dilation", _INT),
        ("before", _INT),
    )


def check(status: int) -> None:
    """Raise the error that a kernel function's status stands for, if any."""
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
    for name, argument_types in _ARGUMENT_TYPES.items():
        getattr(loaded, name).argtypes = argument_types
    loaded.ks_isa.restype = _PTR
    loaded.ks_measure_bandwidth.restype = loaded.ks_measure_ops.restype = _INT
    return loaded


def instruction_sets() -> dict[str, int]:
    """The instruction sets that this CPU runs, fastest first: each one's name, and the address of its `Isa`."""
    addresses = {}
    for index in itertools.count():
        address = library().ks_isa(index)
        if not address:
            break
        name = ctypes.c_char_p.from_address(address).value  # the structure's first field
        assert name is not None
        addresses[name.decode()] = address
    return addresses


def choose_isa(name: str | None = None) -> int:
    """The address of the named instruction set, or else of KITTEN_SPEECH_ISA's, or else of the fastest."""
    available = instruction_sets()
    name = name or os.environ.get("KITTEN_SPEECH_ISA") or next(iter(available))
    if name not in available:
        raise LoadError(f"KITTEN_SPEECH_ISA is {name!r}, but this CPU runs only: {', '.join(available)}.")
    return available[name]
