"""Adds the words that a narrator says and the page does not: "Chapter" before a bare number, and "Note"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import regex
from roman_numerals import InvalidRomanNumeralError, RomanNumeral

from kitten_speech.core.languages import language_code
from kitten_speech.documents.chapters import Chapter, plain_title
from kitten_speech.text import source
from kitten_speech.text.blocks import Block

MAX_WORDS, MIN_WORDS, MAX_UNSPACED_CHARS = 6, 2, 12  # of those that a note belongs to
_BARE_NUMBER = regex.compile(r"\W{0,2}(?P<number>[0-9]{1,3}|[IVXLC]{2,9}|[ivx]{2,6})\W{0,2}")
_END_OF_A_CLAUSE = regex.compile(r"(?<!\b\p{Lu}\p{Ll}{0,2})\.\W* |[,;:!?]\W* |[(\u2014\u3002\uff0c\uff01\uff1f]")
_UNSPOKEN_MARKS = regex.compile(r"[*_`\"\u201c\u201d\u00ab\u00bb()\[\]]|^[^\w\p{Sc}]+|[^\w%]+$")


class _Phrases(NamedTuple):
    chapter: str
    note: str
    note_on: str


_PHRASES = {
    "en": _Phrases("Chapter {}", "Note.", "Note on “{}”."),
    "de": _Phrases("Kapitel {}", "Anmerkung.", "Anmerkung zu „{}“."),
    "es": _Phrases("Capítulo {}", "Nota.", "Nota sobre «{}»."),
    "fr": _Phrases("Chapitre {}", "Note.", "Note sur « {} »."),
    "it": _Phrases("Capitolo {}", "Nota.", "Nota a «{}»."),
    "nl": _Phrases("Hoofdstuk {}", "Noot.", "Noot bij “{}”."),
    "pt": _Phrases("Capítulo {}", "Nota.", "Nota sobre “{}”."),
    "ru": _Phrases("Глава {}", "Примечание.", "Примечание к словам «{}»."),
    "ar": _Phrases("الفصل {}", "ملاحظة.", "ملاحظة على «{}»."),
    "hi": _Phrases("अध्याय {}", "टिप्पणी।", "“{}” पर टिप्पणी।"),
    "ja": _Phrases("第{}章", "注。", "「{}」の注。"),
    "zh": _Phrases("第{}章", "注释。", "关于“{}”的注释。"),
}
_WITHOUT_WORDS = _Phrases("{}", "", "{}:")


def announced(chapters: Sequence[Chapter], language: str) -> list[Chapter]:
    phrases = _PHRASES.get(language_code(language), _WITHOUT_WORDS)
    numbers = {_chapter_number(block) for chapter in chapters for block in chapter.blocks}

    def said(block: Block) -> Iterator[Block]:
        if block.note_on is not None:
            words = _last_words(block.note_on)
            if text := phrases.note_on.format(words) if words else phrases.note:
                yield Block(block.kind, text, is_prose=True, roles=block.roles)
        number = _chapter_number(block)
        # "XL" may be a size, and "404" an error, unless they count along with other chapters.
        if number and (numbers & {number - 1, number + 1} or regex.fullmatch(r"[IVX]+\.?", block.text)):
            block = replace(block, text=source.in_place_of(block.text, phrases.chapter.format(number)))
        yield block

    return [replace(each, blocks=[new for block in each.blocks for new in said(block)]) for each in chapters]


def _chapter_number(block: Block) -> int | None:
    found = _BARE_NUMBER.fullmatch(block.text) if "chapter heading" in block.roles else None
    if not found:
        return None
    written = found["number"].upper()
    try:
        return int(written if written.isdecimal() else RomanNumeral.from_string(written))
    except InvalidRomanNumeralError:
        return None


def _last_words(text: str) -> str:
    """Return the end of the clause that a note's mark stands after."""
    text = regex.sub(r"[^\w%]+$", "", plain_title(text))
    starts = [0, *(found.end() for found in _END_OF_A_CLAUSE.finditer(text))]
    clause = text[starts[-1] :]
    if len(clause.split()) < MIN_WORDS and len(starts) > 1 and text[: starts[-1]].rstrip().endswith(","):
        clause = text[starts[-2] :]
    words = _UNSPOKEN_MARKS.sub("", " ".join(clause.split()[-MAX_WORDS:]))
    return words[-MAX_UNSPACED_CHARS:] if regex.search(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]$", words) else words
