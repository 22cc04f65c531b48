"""Words in a script that their voice cannot speak. A few are left out, and a text that is mostly such is refused."""

import functools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import regex

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.errors import RequestError
from kitten_speech.text import source
from kitten_speech.text.blocks import Block, Pronunciation, find, masked, rewrite
from kitten_speech.text.normalize.spans import compiled, match, preceded_by
from kitten_speech.text.omission import Omission, OnOmission, ignore_omission
from kitten_speech.text.parse import feed, markup
from kitten_speech.text.parse.reader import read_section
from kitten_speech.text.passage import VoiceChange
from kitten_speech.text.pronounce.lexicon import Lexicon

LEFT_OUT = "words in a script that the voice cannot speak are left out. `kitten-speech text --left-out` lists them."
# In arriving text, foreign words may outnumber the others by this many, since the rest may make up for it.
LEAD_AT_THE_START, LEAD_LATER = 2, 20
_SAMPLE_CHARS = 200

_NOT_LATIN = r"(?V1)[\p{L}--[\p{Latin}\p{Common}\p{Inherited}]]"
_SCRIPTS_IN = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hani", "Hira", "Kana"], "Kore": ["Hang", "Hani"]}
_IDEOGRAPHS, _UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}", r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = (
    rf"(?V1)[{_IDEOGRAPHS}]{{1,2}}|[{_UNSPACED}]{{1,5}}|\p{{L}}[[\p{{L}}\p{{M}}'\u2019]--[{_IDEOGRAPHS}{_UNSPACED}]]*+"
)
_FOREIGN_MARKS = (
    r"\u3001-\u3003\u3008-\u301f\u30fb\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f\u060c\u061b\u061f\u0964\u0965"
)
_GREEK_SYMBOLS = r"(?:[\u0391-\u03a9\u03b1-\u03c9\u03d0-\u03f5\u2126]{1,3}+(?:\W++|$))++$"  # Greek words have accents
_PAIRS = ("()", '""', "''", "\u201c\u201d", "\u2018\u2019", "\u00ab\u00bb")

# By the first word of a letter's name in Unicode.
_SCRIPT_NAMES = {"CJK": "Chinese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "HANGUL": "Korean"}
# For each script, a voice that comes with its model, and one from Piper's catalog.
BUILT_IN_VOICES = {
    "Arabic": ("Arabic", "kitten-tts-2"),
    "Chinese": ("Chinese", "kitten-tts-2"),
    "Cyrillic": ("Russian", "kitten-tts-2"),
    "Devanagari": ("hf_alpha", "kokoro"),
} | dict.fromkeys(("Greek", "Hebrew", "Japanese", "Korean"), ("Bruno", "kitten-tts-2"))
PIPER_VOICES = {
    "Chinese": "zh_CN-huayan-medium",
    "Cyrillic": "ru_RU-irina-medium",
    "Georgian": "ka_GE-natia-medium",
    "Greek": "el_GR-rapunzelina-low",
    "Malayalam": "ml_IN-meera-medium",
    "Telugu": "te_IN-venkatesh-medium",
}


@dataclass
class _Tally:
    """The words that one voice has been given."""

    speakable: int = 0
    foreign: int = 0
    sample: str = ""  # of the foreign ones


class ForeignWords:
    """Takes them out of one text, part by part, and follows its changes of voice."""

    def __init__(
        self,
        voice: str,
        language_of: Callable[[str], str],
        capabilities: Capabilities,
        lexicon: Lexicon,
        on_omission: OnOmission = ignore_omission,
    ) -> None:
        """Start in `voice`. `language_of` takes it or a tag's name, and is asked once a voice meets another script."""
        self._voice = self._first_voice = voice
        self._language_of = functools.cache(language_of)
        self._capabilities = capabilities
        self._on_omission = on_omission
        self._lexicon = lexicon
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._has_spoken = False

    @property
    def were_found(self) -> bool:
        return any(tally.foreign for tally in self._tallies.values())

    def remove(self, text: str) -> str:
        """Return the next part of the text without them."""
        kept, done = [], 0
        for start, end, change in find(VoiceChange, text):
            kept += [self._remove_in_one_voice(text[done:start]), text[start:end]]
            self._voice, done = change.voice, end
        return source.join([*kept, self._remove_in_one_voice(text[done:])])

    def remove_from(self, block: Block) -> Block:
        return replace(block, text=self.remove(block.text))

    def check(self, *, more_to_come: bool = False) -> None:
        """Raise RequestError if most of what a voice has been given is foreign to it."""
        lead = (LEAD_LATER if self._has_spoken else LEAD_AT_THE_START) if more_to_come else 0
        for voice, tally in self._tallies.items():
            if tally.foreign > tally.speakable + lead:
                raise self._refusal(voice, tally.sample)
        self._has_spoken = any(tally.speakable for tally in self._tallies.values())

    def check_whole(self, text: str) -> bool:
        """Check a request's whole input, with its markup. Returns whether any words will be left out."""
        if text.isascii() and "&" not in text:
            return False
        self._count(text)
        self.check()
        return self.were_found

    def _count(self, text: str) -> None:
        if self._may_have_some(text):
            for section in feed.sections(text):
                needs_parsing = self._may_have_some(section)  # which is slow, and a book may have one such word
                for words in (block.text for block in read_section(section)) if needs_parsing else [section]:
                    self.remove(words)

    def _may_have_some(self, text: str) -> bool:
        if markup.VOICE.search(text) or compiled(r"&#\w{3}").search(text):
            return True
        passages = self._passages_in(text)
        return passages is not None and passages.search(text) is not None

    def _passages_in(self, text: str) -> regex.Pattern[str] | None:
        if text.isascii() or not compiled(_NOT_LATIN).search(text):
            return None
        return _passages(self._language_of(self._voice), *self._capabilities.other_languages)

    def _remove_in_one_voice(self, text: str) -> str:
        text = rewrite(Pronunciation, self._remove_from_respelling, text)
        tally = self._tallies[self._voice]
        passages = self._passages_in(text)
        plain = self._with_corrections_masked(text) if passages else str(text)
        kept, done = [], 0
        for found in passages.finditer(plain) if passages else ():
            if match(_GREEK_SYMBOLS, found[0], 0):
                continue
            tally.foreign += _count_words(found[0])
            tally.sample = (tally.sample + found[0])[:_SAMPLE_CHARS]
            self._on_omission(Omission(found[0], f"{_script_of(found[0])} script, which the voice cannot speak"))
            start, end, in_its_place = _with_its_marks(text, *found.span())
            tally.speakable += _count_words(plain[done:start])
            kept += [text[done:start], in_its_place]
            done = end
        tally.speakable += _count_words(plain[done:])
        return source.join([*kept, text[done:]])

    def _remove_from_respelling(self, written: str, how: Pronunciation) -> str:
        return source.typed(written, replace(how, respelling=self._remove_in_one_voice(how.respelling)))

    def _with_corrections_masked(self, text: str) -> str:
        """Put Latin letters in the place of the words for which the user has said how to speak them."""
        takes_ipa = self._capabilities.phonemes
        entries = [(each.start, each.end, each.pronunciation) for each in self._lexicon.matches(masked(text))]
        characters = list(text)
        for start, end, how in [*find(Pronunciation, text), *entries]:
            if how.respelling or (how.ipa and takes_ipa):
                characters[start:end] = "x" * (end - start)
        return "".join(characters)

    def _refusal(self, voice: str, sample: str) -> RequestError:
        script = _script_of(sample)
        whose = "this voice" if voice == self._first_voice else f"the voice {voice}"
        problem = f"input is mostly in the {script} script, which {whose} cannot speak."
        for name, language in self._capabilities.voices.items():
            if (passages := _passages(language)) and not passages.search(sample):
                return RequestError(f"{problem} Use the voice {name}.")
        choices = []
        if script in BUILT_IN_VOICES:
            choices.append("the voice {} of the model {}".format(*BUILT_IN_VOICES[script]))
        if name := PIPER_VOICES.get(script, ""):
            choices.append(f"Piper's {name}, which `kitten-speech fetch --model piper --voice {name}` adds")
        if not choices:
            hint = "`kitten-speech voices --model piper --all` lists Piper's latest."
            return RequestError(f"{problem} No voice is known that can. {hint}")
        return RequestError(f"{problem} Use {', or '.join(choices)}.")


class ForeignWordsWithoutMarkup(ForeignWords):
    """For a text in which no tag changes the voice or says how to speak a word."""

    def remove(self, text: str) -> str:
        """Remove them only for a model that reads phonemes. Any other gets just what its makers would give it."""
        return self._remove_in_one_voice(text) if self._capabilities.phonemes else text

    def _count(self, text: str) -> None:
        self.remove(text)

    def _with_corrections_masked(self, text: str) -> str:
        return text


@functools.cache
def _passages(*languages: str) -> regex.Pattern[str] | None:
    """Compile a pattern for runs of words that a speaker of these languages cannot read. None if one is unknown.

    Latin letters count as known to all: espeak reads them as English in any voice.
    """
    from babel.core import get_global

    known = r"\p{Latin}\p{Common}\p{Inherited}"
    for language in languages:
        code = language.partition("-")[0]
        likely = get_global("likely_subtags").get(get_global("language_aliases").get(code, code).partition("_")[0])
        if not likely:
            return None
        script = likely.split("_")[1]
        known += "".join(rf"\p{{Script={each}}}" for each in _SCRIPTS_IN.get(script, [script]))

    def run(letter: str) -> str:
        word = rf"{letter}(?:{letter}|[\p{{M}}\u30fc\u0640\u200c\u200d])*+"
        return rf"{word}(?:[ \n,.;:!?'\u2019\u00b7\u2013\u2014\u2026{_FOREIGN_MARKS}\-]{{1,4}}{word})*+"

    greek, other = rf"[[\p{{L}}&&\p{{Greek}}]--[{known}]]", rf"[\p{{L}}--[\p{{Greek}}{known}]]"
    return regex.compile(f"(?V1){run(greek)}|{run(other)}")


def _with_its_marks(text: str, start: int, end: int) -> tuple[int, int, str]:
    """Widen a run over the punctuation that would be left with nothing to do, and name what takes its place."""
    while start and match(f"[{_FOREIGN_MARKS}]", text, start - 1):
        start -= 1
    marks = match(rf"[{_FOREIGN_MARKS}]*+", text, end)
    assert marks is not None
    end = marks.end()
    if start and text[start - 1] + text[end : end + 1] in _PAIRS:
        start, end = start - 1, end + 1
    if preceded_by(r"(?:^|[.!?\n]) {0,4}", text, start):  # it starts a sentence
        stop = match(r"[.,;:!?]++(?=\s|$)", text, end)
        return start, stop.end() if stop else end, " "
    return start, end, ". " if compiled(r"\p{Sentence_Terminal}").search(marks[0]) else " "


def _count_words(text: str) -> int:
    """Count the words, or estimate them in a script without spaces."""
    return sum(1 for _ in compiled(_WORD).finditer(text))


def _script_of(words: str) -> str:
    letters = (letter for letter in words[:_SAMPLE_CHARS] if compiled(_NOT_LATIN).match(letter))
    first_words = (unicodedata.name(letter, "UNKNOWN").removeprefix("HALFWIDTH ").split()[0] for letter in letters)
    counts = Counter(_SCRIPT_NAMES.get(word, word.title()) for word in first_words)
    commonest = max(counts, key=counts.__getitem__)
    return "Japanese" if commonest == "Chinese" and counts["Japanese"] else commonest
