"""A line of a printed page."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

LARGE = 1.12  # times the text's size, as a heading is
SMALL = 0.92  # as a footnote is


@dataclass(frozen=True)
class Line:
    cells: tuple[str, ...]  # its text, cut at its wide gaps
    page: int
    y: float  # of its baseline, growing down the page
    left: float
    right: float
    size: float
    depth: float  # from 0 at the top of the page to 1 at its bottom
    own_mark: str = ""  # the raised mark that it starts with, as a note does. The text is without it
    references: tuple[str, ...] = ()  # its other raised marks, which refer to notes
    before_references: tuple[str, ...] = ()  # the line's text up to each of them
    is_slanted: bool = False
    is_in_a_table: bool = False  # its cells line up with those of the line above or below

    @cached_property
    def text(self) -> str:
        return " ".join(self.cells)

    @property
    def row(self) -> tuple[int, float]:
        """Return what is the same for the lines that have one place on different pages."""
        return round(self.y), self.size

    def with_text(self, text: str) -> Self:
        return replace(self, cells=(text,))
