"""Text that is left out of the speech."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Omission:
    text: str  # as it was written
    reason: str  # a few words for the user, such as "page number"


OnOmission = Callable[[Omission], None]


def ignore_omission(omission: Omission) -> None:
    """Keep nothing, so that a long request's memory does not grow."""
