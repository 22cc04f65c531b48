"""Takes out what is not for the listener: front matter, comments, scripts, styles and a chat model's thinking.

Nothing goes unless its end is found. A tag that is only mentioned, or never closed, stays text.
"""

import regex

_ELEMENTS = "script|style|think|thinking|thought|reasoning"
_LANDMARK = regex.compile(
    rf"(?i)(?P<ticks>`++|~{{3,}}+)|(?P<newline>\n)|<!--|<(?P<element>{_ELEMENTS})(?:\s[^<>]{{0,1000}})?(?<!/)>"
)
_LOOKAHEAD = 12  # characters after an opening tag that show whether it is only mentioned
_MENTION = regex.compile(
    r" (?:tags?|elements?|blocks?)\b"
    r"|(?<=[\w,] <[^<>]*>)(?:[.,;:)]\s| (?:and|or|to|in|is|for|with|at|that|which|when)\b)"
)
_FRONT_MATTER_START = regex.compile(r"\ufeff?---[ \t]*\r?\n(?:#.*\n){0,20}+[\"']?[\w.-][\w .-]{0,80}[\"']?:\s")
_FRONT_MATTER_END = regex.compile(r"\n(?:---|\.\.\.)[ \t]*\r?\n")
_NOT_YAML = regex.compile(r"\n(?![\s#\]}]|- |---|\.\.\.|[\"']?[\w.-][\w .-]{0,80}[\"']?:\s)[^\n]*+\n")
_MAX_FRONT_MATTER = 1 << 16


class HiddenFilter:
    """Gives out a text that arrives in fragments as soon as it is known to be visible."""

    def __init__(self) -> None:
        self._text, self._position = "", 0  # all before the position has been decided
        self._searched = 0  # up to here, the open element has no end
        self._at_the_start = True
        self._in_a_fence = self._in_code = False
        self._never_closed: set[str] = set()

    def add(self, fragment: str, *, is_last: bool = False) -> str:
        kept = min(self._position, 2)  # to look behind
        self._searched -= self._position - kept
        self._text, self._position = self._text[self._position - kept :] + fragment, kept
        if self._at_the_start and not self._skip_front_matter(is_last):
            return ""
        visible = []
        while landmark := _LANDMARK.search(self._text, self._position, partial=not is_last):
            visible.append(self._text[self._position : landmark.start()])
            self._position = landmark.start()
            may_grow = landmark["ticks"] and landmark.end() == len(self._text) and not is_last
            step = None if landmark.partial or may_grow else self._decide(landmark, is_last)
            if step is None:
                return "".join(visible)
            said, self._position = step
            visible.append(said)
        visible.append(self._text[self._position :])
        self._position = len(self._text)
        return "".join(visible)

    def _skip_front_matter(self, is_last: bool) -> bool:
        """Move past any front matter. False while it is too early to tell whether there is some."""
        text = self._text[:_MAX_FRONT_MATTER] + ("\n" if is_last else "")
        may_go_on = not is_last and len(text) < _MAX_FRONT_MATTER
        if start := _FRONT_MATTER_START.match(text, partial=may_go_on):
            end = _FRONT_MATTER_END.search(text)
            is_yaml = not _NOT_YAML.search(text, 0, end.end() if end else len(text))
            if may_go_on and (start.partial or (is_yaml and not end)):
                return False
            if end and is_yaml:
                self._position = min(end.end(), len(self._text))
        self._at_the_start = False
        return True

    def _decide(self, landmark: regex.Match[str], is_last: bool) -> tuple[str, int] | None:
        """What is visible of that which starts at the landmark, and where it ends. None if more text is needed."""
        as_text = landmark[0], landmark.end()
        if landmark["newline"]:
            self._in_code = False
        elif landmark["ticks"] and len(landmark[0]) >= 3:
            self._in_a_fence = not self._in_a_fence
        elif landmark["ticks"]:
            self._in_code = not self._in_code
        if landmark["newline"] or landmark["ticks"] or self._in_a_fence or self._in_code:
            return as_text

        element = (landmark["element"] or "").lower()
        if element in self._never_closed:
            return as_text
        if not is_last and len(self._text) < landmark.end() + _LOOKAHEAD:
            return None
        if _MENTION.match(self._text, landmark.end()):
            return as_text
        # If it is opened again before it is closed, the first was only mentioned.
        pattern = rf"(?i)</{element} ?>|(?P<again><{element}[\s>])" if element else r"-->|(?P<again><!--)"
        end = regex.compile(pattern).search(self._text, max(landmark.end(), self._searched - 2 * _LOOKAHEAD))
        if end is None and not is_last:
            self._searched = len(self._text)
            return None
        self._searched = 0
        if end is None:
            self._never_closed.add(element)
        if end is None or end["again"]:
            return as_text
        in_its_place = " " if element else ""
        return in_its_place, end.end()


def without_hidden(text: str) -> str:
    return HiddenFilter().add(text, is_last=True)
