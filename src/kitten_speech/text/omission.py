"""Text that is left out of the speech."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Omission:
    text: str  # as it was written
    reason: str  # a few words for the user, such as "page number"
