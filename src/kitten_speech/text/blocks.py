"""From Markdown, HTML or plain text to blocks of words: paragraphs, headings, list items and table rows."""

import functools
import unicodedata
from html.parser import HTMLParser
from typing import TYPE_CHECKING

import regex

from kitten_speech.text.markup import EMPHASIS, PAUSE, TAG

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_BLOCK_TAGS = """
    address article aside blockquote body br caption dd details div dl dt figcaption figure footer form h1 h2 h3 h4 h5
    h6 head header hr html li main nav ol option p pre section speak summary table tbody tfoot thead title tr ul
"""
_INLINE_TAGS = """
    a abbr b big button center cite code col colgroup del em emphasis font i iframe img input ins kbd label link mark
    meta path prosody q s samp script select small source span strike strong style sub sup svg td th time tt u var wbr
"""
BLOCK_TAGS, INLINE_TAGS = set(_BLOCK_TAGS.split()), set(_INLINE_TAGS.split())
UNCLOSED_TAGS = {"br", "dd", "dt", "hr", "li", "p", "td", "th", "tr", "wbr"}
BARE_ATTRIBUTES = {"async", "checked", "crossorigin", "defer", "disabled", "hidden", "open", "required", "selected"}

_EMOJI = r"(?![©®™↔‼⁉])\p{Extended_Pictographic}|[\p{Emoji_Modifier}\p{Regional_Indicator}]"
# Joiners shape Indic and Persian words, so they stay after a letter or a vowel sign.
_INVISIBLE = r"(?<![\p{L}\p{M}])[\u200c\u200d]|(?![\u200c\u200d])[\p{Cf}\p{Cs}\p{Co}\p{Cc}\ufffd\u20e3]"
_REPAIRS = [
    (r"\x1b\[[0-?]*[ -/]*[@-~]", ""),  # a terminal's colour and cursor codes, as chat programs print them
    (r"\r\n?|[\x85\u2028]", "\n"),
    (r"[\f\v\u2029]", "\n\n"),
    (r"[\ufe00-\ufe0f]", ""),
    (rf"{_EMOJI}|[\p{{Zs}}\t]", " "),
    (rf"(?!\n)(?:{_INVISIBLE})", ""),
]
_BEFORE_MARKDOWN = [
    (r"(?m)(?<! ) ++$", ""),  # two spaces at the end of a line would force a break
    (r"(?m)^ *[•‣◦▪●·] +", "- "),
    (r"(?m)(?<=^ *[-*+] )\[[ xX]\] ", ""),  # a task's box
    (r"\[\^\w+\]:?", ""),  # a footnote's mark
    (r"(?m)^ *(?=\[[^\]\n]+\]:(?! *<?(?:\w+://|[/#.])))", "\\\\"),  # "[Ann]: Hello" defines no link
    (r"(?<=\d) ?\* ?(?=\d)", " \u00d7 "),
    (r"(?m)^>(?==? ?\d+\b[^.)])", "\\\\>"),  # ">5 people" quotes nothing
]
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uff65]"
_HOLD = "\ue000"


def repair(text: str) -> str:
    """Drop what cannot be spoken, and may break a tokenizer: emoji, invisible characters, lone surrogates."""
    for pattern, replacement in _REPAIRS:
        text = regex.sub(pattern, replacement, text)
    text = regex.sub(
        r"[\ufb00-\ufb06\U0001d400-\U0001d7ff]", lambda found: unicodedata.normalize("NFKC", found[0]), text
    )
    return unicodedata.normalize("NFC", text)


@functools.cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # An indented paragraph is prose far more often than it is code.
    return MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"]).disable("code")


def _html(text: str) -> str:
    closed = set(regex.findall(r"</(\w+)", text.lower())) | UNCLOSED_TAGS

    def bare(found: regex.Match[str]) -> str:  # "put it in a <script> tag" is text
        return found[0] if found["tag"].lower() in closed else f"&lt;{found['tag']}&gt;"

    text = regex.sub(r"(?s)(`++).{0,4000}?\1(*SKIP)(*FAIL)|<(?<tag>\w+)>", bare, text)  # code is escaped anyway
    markdown, links = _markdown(), dict[str, object]()
    tokens, previous = markdown.parse(text, links), ""
    for token in tokens:
        # Markdown renumbers a list, but "1969." is a year. Only a number that repeats is counted on.
        if token.type == "list_item_open" and token.info:
            token.attrs |= {"value": token.info} if token.info != previous else {}
            previous = token.info
    return str(markdown.renderer.render(tokens, markdown.options, links))


def blocks(text: str) -> list[str]:
    held: list[str] = []

    def hold(found: regex.Match[str]) -> str:
        held.append(found[0])
        return f"{_HOLD}{len(held) - 1}{_HOLD}"

    text = TAG.sub(hold, PAUSE.sub(hold, repair(text)))  # or <laugh> would be HTML
    for pattern, replacement in _BEFORE_MARKDOWN:
        text = regex.sub(pattern, replacement, text)
    reader = _Reader()
    reader.feed(_html(text))
    reader.close()
    found = []
    for block in reader.blocks:
        # Entities may have brought back what `repair` dropped.
        parts = regex.split(f"{_HOLD}([0-9]+){_HOLD}", block)
        block = "".join(
            held[int(part)] if n % 2 and int(part) < len(held) else repair(part) for n, part in enumerate(parts)
        )
        block = regex.sub(rf"(?<={_UNSPACED})\n(?={_UNSPACED})|(?<=\w-)\n(?=\w)", "", block)  # hard-wrapped lines
        found.append(EMPHASIS.sub(lambda span: f"((({span[1].strip()})))", " ".join(block.split())).strip(" ,"))
    return [block for block in found if block]


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = [""]
        self._numbers: list[int | None] = []  # the next item's, for each open list
        self._label, self._inside = "", ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        bare = {name for name, value in attrs if value is None} - BARE_ATTRIBUTES
        if tag not in BLOCK_TAGS | INLINE_TAGS or bare:  # "press <Enter>" and "a<b and c>d" are text
            self.handle_data(self.get_starttag_text() or "")
            return
        self.handle_endtag(tag if tag in BLOCK_TAGS - {"ol", "ul"} else "")
        if tag in ("script", "style", "pre"):
            self._inside = tag
        elif tag in ("ol", "ul"):
            start = given.get("start") or "1"
            self._numbers.append(int(start[:9]) if tag == "ol" and start.isdecimal() else None)
        elif tag == "li" and self._numbers and (number := self._numbers[-1]) is not None:
            number = int(value[:9]) if (value := given.get("value") or "").isdecimal() else number
            self._label, self._numbers[-1] = f"{number}, ", number + 1
        elif tag == "img":
            self.handle_data(f" {given.get('alt') or ''} ")
        elif tag == "sup":
            self.handle_data("^" if regex.search(r"(?:\d|\b\p{L}|\b(?:[ckm]m|ft))$", self.blocks[-1][-4:]) else " ")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._inside:
            self._inside = ""
        if tag in ("ol", "ul") and self._numbers:
            self._numbers.pop()
        if tag in ("td", "th"):
            self.blocks[-1] = self.blocks[-1].rstrip(", \n") + ", "
        elif tag in BLOCK_TAGS:
            if tag == "li" and self._label:  # "1984." alone on a line
                self.blocks.append(self._label)
                self._label = ""
            self.blocks.append("")

    def handle_data(self, data: str) -> None:
        if self._inside in ("script", "style"):
            return
        if data.strip():
            data, self._label = self._label + data, ""
        first, *rest = regex.split(r"\n" if self._inside == "pre" else r"\n\s*\n", data)
        self.blocks[-1] += first
        self.blocks += rest
