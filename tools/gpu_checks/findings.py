"""What a section is asked to do, and what it has found."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Setup:
    device: str
    size: str

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def is_rehearsal(self) -> bool:
        return self.size == "tiny"


class Findings:
    """Saved after each addition, so that a section which is cut short still reports what it had."""

    def __init__(self, path: Path | None = None) -> None:
        self.passed: list[str] = []
        self.failures: list[str] = []
        self.figures: dict[str, Any] = {}
        self._path = path

    def expect(self, holds: bool, claim: str) -> None:
        if not holds:
            self.fail(f"not true: {claim}")
            return
        self.passed.append(claim)
        self.save()

    def fail(self, reason: str) -> None:
        self.failures.append(reason)
        self.save()

    def note(self, name: str, figure: Any) -> None:
        self.figures[name] = round(figure, 3) if isinstance(figure, float) else figure
        self.save()

    def save(self) -> None:
        if self._path:
            scratch = self._path.with_suffix(".tmp")
            scratch.write_text(json.dumps({"failures": self.failures, "passed": self.passed, "figures": self.figures}))
            scratch.replace(self._path)
