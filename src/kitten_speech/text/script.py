"""The text front end: from a request's text to passages and pauses, one progress step at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import regex

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.core.job import Job
from kitten_speech.core.options import Options
from kitten_speech.core.request import MAX_INPUT_CHARS
from kitten_speech.errors import RequestError
from kitten_speech.text import reference, source
from kitten_speech.text.chunk import splitting
from kitten_speech.text.gil import sharing_the_gil
from kitten_speech.text.normalize.spoken import Speller
from kitten_speech.text.omission import Omission, OnOmission, ignore_omission
from kitten_speech.text.parse import feed, markup
from kitten_speech.text.parse.blocks import Block, Break, blocks
from kitten_speech.text.passage import Passage, Pause, VoiceChange
from kitten_speech.text.pronounce import foreign
from kitten_speech.text.pronounce.lexicon import Lexicon
from kitten_speech.text.written import split_like

MAX_PAUSES_S = 600  # in a text of up to MAX_INPUT_CHARS, which could otherwise ask for hours of silence
Split = Callable[[str, str, Job], list[str]]
Step = list[Passage | Pause | VoiceChange]
Draft = list[str] | Pause | VoiceChange  # a list is a chunk's sentences, not yet normalized


@dataclass(frozen=True)
class TextRules:
    """How one model wants its text. They hold for all its requests."""

    options: Options
    offered: Capabilities
    split: Split  # its own front end, for `text: reference`
    lexicon: Lexicon


class _WithOurMark(source.SourceText):
    """A sentence whose last mark was not written. It ends in that mark and a space."""


def _as_it_was_written(sentence: str) -> str:
    """Put a line break in the place of a mark that we added."""
    if isinstance(sentence, _WithOurMark):
        return sentence[: -len(". ")] + "\n"
    return sentence


class Script:
    """Iterates over a request's steps. A text that is still arriving is spoken sentence by sentence."""

    def __init__(
        self,
        text: str | Iterable[str],
        language: str,
        rules: TextRules,
        job: Job,
        *,
        language_of: Callable[[str], str] | None = None,
        streamed: bool = False,
        on_omission: OnOmission = ignore_omission,
    ) -> None:
        """`language_of` takes the name in a [voice:NAME], and refuses an unknown one. Default: the model's voices."""
        options = rules.options
        self._text = text
        self._rules = rules
        self._job = job
        self._language_of = language_of or rules.offered.language
        self._speller = Speller(language, options, rules.lexicon, rules.offered.phonemes, job.warn_once)
        self._on_omission = on_omission
        self._first_language = language
        self._foreign_words = self._new_foreign_words(self._report_foreign_words)
        self._is_live = not isinstance(text, str)
        self._pack = splitting.pack
        if streamed and options.stream_policy == "sentence":
            self._pack = splitting.GrowingChunks().pack
        self._last_text = ""  # of the last passage in this voice, whose emotion goes on
        self._needs_a_capital = True  # the next passage, since the last ended its sentence
        self._starts_mid_sentence = self._ends_mid_sentence = False  # of the text at hand
        self.progress = (0, 0)  # done and in all: steps, or for a long text characters. 0 in all is unknown

    def __iter__(self) -> Iterator[Step]:
        by_word = self._rules.offered.live_words and self._rules.options.text == "clean"
        may_cut_after = self._rules.lexicon.may_end_here if by_word else None
        texts = (
            [source.located(self._text)]
            if isinstance(self._text, str)
            else feed.finished_sentences(self._text, may_cut_after)
        )
        steps_of = self._clean if self._rules.options.text == "clean" else self._reference
        if isinstance(self._text, str):  # so that a refusal costs no audio
            with sharing_the_gil(), self._job.interruptible():
                self._new_foreign_words(ignore_omission).check_whole(self._text)
        said = False
        for number, step in enumerate(itertools.chain.from_iterable(map(steps_of, texts)), 1):
            if self._is_live:
                self.progress = (number, 0)
            said = said or any(isinstance(item, Passage) for item in step)
            yield step
        if self._is_live:
            self._foreign_words.check()
        if not said:
            raise markup.nothing_to_speak()

    def _new_foreign_words(self, on_omission: OnOmission) -> foreign.ForeignWords:
        def language_of(name: str) -> str:
            return self._language_of(name) if name else self._first_language

        rules = self._rules
        return foreign.ForeignWords("", language_of, rules.options, rules.offered, on_omission, rules.lexicon)

    def _report_foreign_words(self, omission: Omission) -> None:
        self._job.warn_once(foreign.LEFT_OUT)
        self._on_omission(omission)

    def _without_foreign_words(self, block: Block) -> Block:
        block = self._foreign_words.remove_from(block)
        if self._is_live:
            self._foreign_words.check(more_to_come=True)
        return block

    def _reference(self, text: str) -> Iterator[Step]:
        if broken := regex.search(r"\p{Cs}", text):
            raise RequestError(f"input is not valid Unicode at character {broken.start() + 1}. Send UTF-8.")
        text = self._foreign_words.remove(text)
        if self._is_live:
            self._foreign_words.check(more_to_come=True)
        with self._job.stage("text"), sharing_the_gil():
            chunks = self._rules.split(self._speller.with_day_first_dates(str(text)), self._speller.language, self._job)
        if not markup.has_words("".join(chunks)):
            return
        only_chunk = len(chunks) == 1 and not self._is_live
        expressive = reference.is_expressive(text)
        for number, (chunk, written) in enumerate(zip(chunks, split_like(text, chunks), strict=True), 1):
            self.progress = (number, len(chunks))
            yield [Passage(chunk, written, only_chunk, expressive, language=self._speller.language)]

    def _clean(self, text: str) -> Iterator[Step]:
        """A short text is read whole, so that its steps can be counted. A long one is read as it is spoken."""
        self._starts_mid_sentence = self._ends_mid_sentence
        self._ends_mid_sentence = isinstance(text, feed.Unfinished)
        is_short = len(text) <= MAX_INPUT_CHARS
        drafts = self._drafts(text)
        with self._job.stage("text"), sharing_the_gil(), self._job.interruptible():
            first_drafts = list(drafts if is_short else itertools.islice(drafts, 2))
            names = named_voices(text, self._rules.options)
        for name in names:  # so that an unknown one costs no audio
            self._language_of(name)
        if is_short and not self._is_live:
            if not any(isinstance(draft, list) for draft in first_drafts):
                return
            check_pauses(sum(draft.seconds for draft in first_drafts if isinstance(draft, Pause)))
        sounding = [draft for draft in first_drafts if not isinstance(draft, VoiceChange)]
        only_chunk = len(sounding) == 1 and (is_short or len(first_drafts) == 1) and not self._is_live
        characters = 0
        for number, draft in enumerate(itertools.chain(first_drafts, drafts), 1):
            if isinstance(draft, list):
                characters += len("".join(draft))
                with self._job.stage("text"), sharing_the_gil(), self._job.interruptible():
                    step = self._passages(draft, only_chunk=only_chunk)
            else:
                step = [draft]
            if isinstance(draft, VoiceChange):
                self._change_voice(draft.voice)
            if is_short:
                self.progress = (number, len(first_drafts))
            else:
                self.progress = (min(characters, len(text)), len(text))
            yield step

    def _change_voice(self, name: str) -> None:
        self._speller = replace(self._speller, locale=self._language_of(name))
        self._last_text = ""
        self._needs_a_capital, self._starts_mid_sentence = True, False

    def _drafts(self, text: str) -> Iterator[Draft]:
        for are_words, items in itertools.groupby(self._sentences(text), lambda item: isinstance(item, str)):
            if are_words:
                yield from self._pack(item for item in items if isinstance(item, str))
            else:
                yield from (item for item in items if not isinstance(item, str))

    def _sentences(self, text: str) -> Iterator[str | Pause | VoiceChange]:
        tags = ""  # emotion tags that stood alone wait for the words that they colour
        pieces = [text] if self._is_live else feed.pieces(text, self._on_omission)  # `feed` has filtered arriving text
        for block in (block for piece in pieces for block in blocks(piece, self._on_omission)):
            for part, after in self._without_foreign_words(block).stretches():
                part = (tags + part).strip()
                if not self._rules.offered.markup:
                    part = markup.without_markup(part)
                if markup.has_words(part):
                    tags = ""
                    yield from self._sentences_of_stretch(part, after)
                else:
                    tags = markup.last_emotion(part) + " "
                if after:
                    yield after

    def _sentences_of_stretch(self, written: str, after: Break | None) -> list[str]:
        text = written
        if after or not self._ends_mid_sentence:
            text = splitting.ensure_end_punctuation(written, "," if isinstance(after, Pause) else ".")
        entries = self._rules.lexicon.matches(f"{text} ")
        inside_an_entry = {at for entry in entries for at in range(entry.start + 1, entry.end)}
        *others, last = splitting.sentences(text + " ", inside_an_entry)
        return [*others, last if text == written else _WithOurMark(last)]

    def _passages(self, draft: list[str], *, only_chunk: bool) -> Step:
        text = "".join(self._speller.spoken(str(sentence)) for sentence in draft)
        texts = [text]
        if splitting.length(text) > splitting.STRETCHED + 1:  # numbers grow when they are spelled out
            texts = ["".join(chunk) for chunk in splitting.pack(splitting.sentences(text))]
        texts = [self._finished(each) for each in texts if markup.has_words(each)]
        whole_written = markup.as_written(source.join(map(_as_it_was_written, draft)))
        passages: Step = []
        for text, written in zip(texts, split_like(whole_written, texts), strict=False):
            passage = Passage(
                text,
                written,
                only_chunk=only_chunk and len(texts) == 1,
                expressive=bool(markup.MARKUP.search(text)),
                continues=self._starts_mid_sentence,
                language=self._speller.language,
            )
            passages.append(passage)
            self._starts_mid_sentence = False
        return passages

    def _finished(self, text: str) -> str:
        """Give a chunk a capital, a last mark, and the emotion that is in force."""
        text = text.strip() if self._ends_mid_sentence else splitting.ensure_end_punctuation(text.strip(), ",")
        if self._needs_a_capital:
            first = rf"^(?:{markup.TAG.pattern}|\P{{L}})*+\K[\p{{Latin}}\p{{Greek}}\p{{Cyrillic}}]"
            text = regex.sub(first, lambda found: found[0].title(), text)
        text = self._last_text = markup.with_emotion_of(self._last_text, text)
        self._needs_a_capital = not (self._ends_mid_sentence or text.endswith((",", ";")))
        return text


def named_voices(text: str, options: Options) -> list[str]:
    """The names in a whole text's [voice:NAME] tags, each once. One in code or a comment is no tag."""
    if options.text != "clean" or not markup.VOICE.search(text):
        return []
    with_a_tag = (block for piece in feed.pieces(text) if markup.VOICE.search(piece) for block in blocks(piece))
    pieces = (piece for block in with_a_tag for piece in block.pieces)
    return list(dict.fromkeys(piece.voice for piece in pieces if isinstance(piece, VoiceChange)))


def omissions_in(texts: Iterable[str]) -> list[Omission]:
    """List what clean text leaves out of these inputs in any voice. That is all but the words in a foreign script."""
    omissions: list[Omission] = []
    for text in texts:
        for piece in feed.pieces(text, omissions.append):
            blocks(piece, omissions.append)
    return omissions


def asks_for_phonemes(text: str) -> bool:
    if "](/" not in text and "<phoneme" not in text:
        return False
    return any(markup.PRONUNCIATION.search(block.text) for piece in feed.pieces(text) for block in blocks(piece))


def check_pauses(total_s: float) -> None:
    if total_s > MAX_PAUSES_S:
        raise RequestError(f"the pauses are too long in all. Allowed: {MAX_PAUSES_S} s.")


def check_text_so_far(text: str, offered: Capabilities) -> None:
    """Hold a text that arrives in parts to the limits of one that comes whole."""
    offered.check_length(len(text))
    check_pauses(sum(map(markup.pause_seconds, markup.PAUSE.finditer(text))))


def halved(passage: Passage) -> list[Passage]:
    """A passage that was too long for the model, as two. The second keeps the emotion."""
    texts = [
        splitting.ensure_end_punctuation(half, ",") for half in splitting.halves(passage.text) if markup.has_words(half)
    ]
    if len(texts) < 2:
        return [passage]
    first, second = texts
    texts = [first, markup.with_emotion_of(first, second)]
    return [
        Passage(text, written, expressive=passage.expressive, language=passage.language)
        for text, written in zip(texts, split_like(passage.written, texts), strict=True)
    ]
