"""One line of the report that `kitten-speech doctor` prints."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    topic: str
    fact: str
    remedy: str = ""  # what to do about it, if it is a problem
