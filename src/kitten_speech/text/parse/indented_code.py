"""Tells where a Markdown text is inside indented code. An indent alone more often marks prose, an item or HTML."""

from kitten_speech.text.normalize.spans import followed_by, match

_START_CHARS = 16
_ITEM = r" *(?:[-*+\u2022]|\d+[.)]) +(?![<>])"
_HOLDS_INDENTED_TEXT = r"\s|[<>]|[-*+\u2022] |\d+[.)] |!!!|\?\?\?|:|\[\^"


class IndentedCode:
    """Is given the text as it goes by. Code follows a plain paragraph that ends in a colon, or starts with a tag."""

    def __init__(self) -> None:
        self._line = self._line_end = ""  # the start of the line under way, and its last character so far
        self._margin = 0  # of the text of a list's item
        self._follows_a_blank_line = True
        self._paragraph_is_plain = self._paragraph_ends_in_a_colon = self._was_code = False

    def pass_over(self, text: str) -> None:
        for number, part in enumerate(text.split("\n")):
            if number:
                self._end_line()
            self._line += part[: _START_CHARS - len(self._line)]
            self._line_end = part.rstrip()[-1:] or self._line_end

    def holds(self, following: str) -> bool:
        """Tell whether what comes next is in code."""
        line = self._line + following
        if not line.expandtabs(4).startswith(" " * (self._margin + 4)):
            return False
        is_introduced = self._paragraph_ends_in_a_colon or line.lstrip().startswith(("<", "&lt;"))
        return self._was_code or (self._follows_a_blank_line and self._paragraph_is_plain and is_introduced)

    def _end_line(self) -> None:
        if self._line_end:
            self._was_code = self.holds("")
            line = self._line.expandtabs(4)
            if self._follows_a_blank_line and not line.startswith(" "):
                self._margin = 0
            if not self._was_code and (item := match(_ITEM, line, 0)):
                self._margin, self._paragraph_is_plain = item.end(), True
            elif followed_by(_HOLDS_INDENTED_TEXT, line.removeprefix(" " * self._margin), 0):
                self._paragraph_is_plain = False
            elif self._follows_a_blank_line:
                self._paragraph_is_plain = True
            self._paragraph_ends_in_a_colon = self._line_end == ":"
        self._follows_a_blank_line = not self._line_end
        self._line = self._line_end = ""
