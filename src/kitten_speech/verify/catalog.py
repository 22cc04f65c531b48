"""Each family's gate, benchmark and stand-in. They import torch, so each is loaded only when it is asked for."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kitten_speech.errors import LoadError
from kitten_speech.models.family import Family
from kitten_speech.verify.base import Bench, Gate

# By the family's folder: a module in the folder of that name here, and a name in it.
GATES = {
    "kitten2": "gate:Kitten2Gate",
    "pocket": "gate:PocketGate",
    "kyutai": "gate:KyutaiGate",
    "breeze": "gate:BreezeGate",
}
BENCHES = {"kitten2": "bench:Kitten2Bench"}
STANDINS = {
    "kitten2": "standin.build:build",
    "pocket": "standin:build",
    "kyutai": "standin:build",
    "breeze": "standin:build",
}


def gate_of(family: Family[Any]) -> Gate[Any]:
    gate: Gate[Any] = _find(GATES, family, "has no qualification gate.")()
    return gate


def bench_of(family: Family[Any]) -> Bench:
    bench: Bench = _find(BENCHES, family, "has no benchmark by stages. Add --overall.")()
    return bench


def write_standin(family: Family[Any], folder: Path, model: str, size: str) -> None:
    """Write seeded random weights, with their pins, that the makers' code loads."""
    _find(STANDINS, family, "has no stand-in.")(folder, model, size)


def _find(names: Mapping[str, str], family: Family[Any], lack: str) -> Any:
    if family.folder not in names:
        raise LoadError(f"{family.title} {lack}")
    return pkgutil.resolve_name(f"{__package__}.{family.folder}.{names[family.folder]}")
