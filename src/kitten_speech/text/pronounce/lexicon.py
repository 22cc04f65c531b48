"""A user's own pronunciations: a file of written forms, each with a respelling or its sounds in IPA."""

import csv
import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import regex

from kitten_speech.errors import LoadError, RequestError, quoted
from kitten_speech.text.blocks import Pronunciation, has_words
from kitten_speech.text.decode import SAVE_AS_UTF8, decode, read_bytes
from kitten_speech.text.normalize.spans import compiled
from kitten_speech.text.parse import markup
from kitten_speech.text.parse.reader import read_blocks
from kitten_speech.text.parse.repair import repair

FORMAT = 1
MATCH_CASE = "match-case"
# A list of foreign names is in no one language, so a free guess would often take Windows-1252 for something else.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SEPARATORS = ("\t", "=", ";", ",")
MAX_LINE_CHARS = 10_000  # of which only two cells count, and those are short
_HEADINGS = (
    ("written", "word", "term", "grapheme"),
    ("spoken", "say", "pronunciation", "respelling", "alias", "ipa", "phoneme", "replacement"),
    ("case",),
)
_SHAPE = "Write a line as: Siobhan = shiv-AWN, or with IPA between slashes."
# A word, a number, or any other character. Scripts without spaces go character by character, and "'s" stands apart.
_TOKEN = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[0-9]+(?:[.,][0-9]+)+|(?i:[cdjlmnst]|qu)['\u2019](?=\p{L}{2})"
    r"|(?:(?![\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}_])\w)++(?:['\u2019](?!s\b)\p{L}++)*+|['\u2019]s\b|\S"
)


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    pronunciation: Pronunciation


@dataclass
class Lexicon:
    _exact: dict[str, Pronunciation] = field(default_factory=dict)
    _any_case: dict[str, Pronunciation] = field(default_factory=dict)
    _lengths: dict[str, set[int]] = field(default_factory=dict)  # in tokens, of the entries that start with a token

    def matches(self, text: str) -> Iterator[Match]:
        """Find whole words from left to right. The longest entry wins, and then one that matches case."""
        if not self._lengths:
            return
        tokens = list(compiled(_TOKEN).finditer(text))
        done = 0
        for index, token in enumerate(tokens):
            if token.start() < done:
                continue
            for length in sorted(self._lengths_from(token[0]), reverse=True):
                end = tokens[min(index + length, len(tokens)) - 1].end()
                key = _key(text[token.start() : end])
                if entry := self._exact.get(key) or self._any_case.get(key.casefold()):
                    yield Match(token.start(), end, entry)
                    done = end
                    break

    def may_end_here(self, text: str) -> bool:
        """Tell whether no entry of several words can have begun in the text without having ended."""
        tokens = compiled(_TOKEN).findall(text)
        for tokens_left, token in enumerate(reversed(tokens), 1):
            if any(length > tokens_left for length in self._lengths_from(token)):
                return False
        return True

    def _lengths_from(self, token: str) -> set[int]:
        return self._lengths.get(_key(token).casefold(), set())

    def digest(self, whole_text: str) -> str | None:
        """Hash the entries that this text uses. None if it uses none."""
        if not self._lengths:
            return None
        text = " ".join(block.text for block in read_blocks(whole_text) if block.text)
        entries = [(text[each.start : each.end], each.pronunciation) for each in self.matches(text)]
        used = [(written, how.respelling, how.ipa) for written, how in entries]
        return hashlib.sha256(repr(used).encode()).hexdigest() if used else None

    def add(self, cells: list[str]) -> None:
        """Add a line of a file. Raises ValueError."""
        if len(cells) == 1 and (version := regex.fullmatch(r"(?i)# ?format:? ?(\S+)", cells[0])):
            if version[1] != str(FORMAT):
                raise ValueError(f"this release reads format {FORMAT}, not {quoted(version[1])}.")
            return
        if len(cells) < 2 or not cells[0] or not has_words(cells[1]):
            raise ValueError(f"{quoted(' '.join(cells))} is not a written form and how to say it. {_SHAPE}")
        written, spoken, *rest = cells
        if [cell.lower() for cell in rest] not in ([], [MATCH_CASE]):
            raise ValueError(
                f"only {MATCH_CASE} may follow, not {quoted(rest[-1])}. Put quotes around a text with commas."
            )
        if max(len(written), len(spoken)) > markup.MAX_ANNOTATED_CHARS:
            raise ValueError(f"it is too long. Allowed: {markup.MAX_ANNOTATED_CHARS} characters on each side.")
        is_ipa = spoken.startswith("/")
        if is_ipa != spoken.endswith("/") or (is_ipa and "/" in spoken.strip("/")):
            raise ValueError(f"IPA has one slash at each end, and {quoted(spoken)} has not.")

        key = _key(written)
        entries, name = (self._exact, key) if rest else (self._any_case, key.casefold())
        entry = entries.get(name, Pronunciation())
        if is_ipa:
            entries[name] = replace(entry, ipa=_without_conflict(written, entry.ipa, spoken.strip("/")))
        else:
            entries[name] = replace(entry, respelling=_without_conflict(written, entry.respelling, spoken))
        tokens = compiled(_TOKEN).findall(key)
        self._lengths.setdefault(tokens[0].casefold(), set()).add(len(tokens))


def _without_conflict(written: str, earlier: str, new: str) -> str:
    if earlier not in ("", new):
        raise ValueError(f"an earlier line says {quoted(written)} another way. Remove one, or add {MATCH_CASE}.")
    return new


def read_lexicon(path: str | None) -> Lexicon:
    """Read a lexicon file, or for None make an empty lexicon. A file is read again only when it has changed."""
    if path is None:
        return Lexicon()
    try:
        return _read(Path(path), Path(path).stat().st_mtime_ns)
    except OSError as error:
        raise LoadError(f"cannot read the lexicon {path}: {error.strerror}.") from None
    except RequestError as error:
        raise LoadError(f"the lexicon cannot be used: {error}") from None


@functools.lru_cache(1)
def _read(path: Path, changed_ns: int) -> Lexicon:
    lexicon = Lexicon()
    for number, cells in _rows(decode(read_bytes(path), str(path), remedy=SAVE_AS_UTF8, candidates=_ENCODINGS)):
        try:
            lexicon.add(cells)
        except ValueError as error:
            raise RequestError(f"line {number} of {path}: {error}") from None
    return lexicon


def _key(written: str) -> str:
    return " ".join(written.replace("\u2019", "'").split())


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each line's cells in the order written, spoken, case. A header may say where those stand."""
    columns = None
    is_first = True
    for number, cells in _lines(text):
        if cells[0].startswith("#") and len(cells) == 1:  # the version
            yield number, cells
            continue
        if is_first:
            is_first = False
            columns = _columns(cells)
            if columns:
                continue
        if columns:
            cells = [cells[column] if column < len(cells) else "" for column in columns]
        yield number, [*cells[:2], *filter(None, cells[2:])]


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each line that is no comment. The first such line shows what parts the cells."""
    separator = None
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip(" \u00a0")
        if regex.match(r"(?i)# ?format:? ?\d", line):
            yield number, [line.rstrip("".join(_SEPARATORS))]
            continue
        if not line.strip("".join(_SEPARATORS)) or regex.match(r'"?sep=.|#(?: |$)', line):
            continue
        if separator is None and regex.match(r"[{\[]\s*(?:[\"{\[]|$)|<[?\w]", line):
            raise RequestError(f"it looks like JSON or XML. {_SHAPE}")
        unquoted = regex.sub(r'"[^"]*"', "", line)
        separator = separator or next((each for each in _SEPARATORS if each in unquoted), "=")
        [cells] = csv.reader([line[:MAX_LINE_CHARS]], delimiter=separator, skipinitialspace=True)
        yield number, [repair(cell).strip() for cell in cells]


def _columns(cells: list[str]) -> list[int] | None:
    """Find the written, the spoken and perhaps the case column in a header. None if this line is no header."""
    names = [cell.lower() for cell in cells]
    written, spoken, case = ([names.index(name) for name in each if name in names][:1] for each in _HEADINGS)
    return written + spoken + case if written and spoken else None
