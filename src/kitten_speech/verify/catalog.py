"""Finds a family's gate, benchmark and stand-in.

The package here with the name of the family's folder names those that it has as GATE, BENCH and STANDIN, each in the
form "module:name". They import torch, so each is loaded only when it is asked for.
"""

import importlib
import importlib.util
import pkgutil
from pathlib import Path
from typing import Any

from kitten_speech.errors import LoadError
from kitten_speech.models.family import Family
from kitten_speech.verify.base import Bench, Gate


def gate_of(family: Family[Any]) -> Gate[Any]:
    gate: Gate[Any] = _find("GATE", family, "has no qualification gate.")()
    return gate


def bench_of(family: Family[Any]) -> Bench:
    bench: Bench = _find("BENCH", family, "has no benchmark by stages. Add --overall.")()
    return bench


def write_standin(family: Family[Any], folder: Path, model: str, size: str) -> None:
    """Write seeded random weights, with their pins, that the makers' code loads."""
    _find("STANDIN", family, "has no stand-in.")(folder, model, size)


def _find(kind: str, family: Family[Any], refusal: str) -> Any:
    package = f"{__package__}.{family.folder}"
    name = getattr(importlib.import_module(package), kind, None) if importlib.util.find_spec(package) else None
    if name is None:
        raise LoadError(f"{family.title} {refusal}")
    return pkgutil.resolve_name(f"{package}.{name}")
