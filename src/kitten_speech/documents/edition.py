"""What a book says of itself besides its title and author: its year, its description and its series."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import regex

_YEAR = regex.compile(r"\b[12][0-9]{3}\b")  # Calibre writes the year 0101 for none


@dataclass(frozen=True)
class Edition:
    year: str = ""
    description: str = ""
    series: str = ""
    series_number: str = ""

    @classmethod
    def of_front_matter(cls, facts: Mapping[str, str]) -> Self:
        year = year_in(facts.get("year") or facts.get("date", ""))
        return cls(year, facts.get("description", ""), facts.get("series", ""), facts.get("series_number", ""))


def year_in(date: str) -> str:
    found = _YEAR.search(date)
    return found[0] if found else ""
