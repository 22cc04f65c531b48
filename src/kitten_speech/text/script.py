"""The text front end: from a request's text to passages and pauses, one progress step at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import regex

from kitten_speech.errors import RequestError
from kitten_speech.job import Job
from kitten_speech.options import Options
from kitten_speech.request import MAX_INPUT_CHARS
from kitten_speech.text import feed, markup, splitting
from kitten_speech.text.blocks import blocks
from kitten_speech.text.passage import Passage, Pause
from kitten_speech.text.reference import kittenml_text
from kitten_speech.text.spoken import spoken

MAX_PAUSES_S = 600  # in a text of up to MAX_INPUT_CHARS, which could otherwise ask for hours of silence
Split = Callable[[str, str, Job], list[str]]
Step = list[Passage | Pause]
Draft = list[str] | Pause  # a chunk's sentences, not yet normalized


class Script:
    """A text that is still arriving is spoken sentence by sentence. `split` is the model's own front end."""

    def __init__(
        self, text: str | Iterable[str], language: str, options: Options, tags: bool, split: Split, job: Job
    ) -> None:
        self._text, self._language, self._options, self._tags = text, language, options, tags
        self._split, self._job = split, job
        self._emotion, self._mid_sentence = "", False
        self.progress = (0, 0)  # done and in all: chunks, or for a long text characters. 0 in all is unknown

    def __iter__(self) -> Iterator[Step]:
        texts = [self._text] if isinstance(self._text, str) else feed.finished_sentences(self._text)
        steps = self._clean if self._options.text == "clean" else self._reference
        said = False
        for text in texts:
            for step in steps(text):
                said = said or any(isinstance(item, Passage) for item in step)
                yield step
        if not said:
            raise markup.nothing_to_speak()

    def _reference(self, text: str) -> Iterator[Step]:
        if broken := regex.search(r"\p{Cs}", text):
            raise RequestError(f"input is not valid Unicode at character {broken.start() + 1}. Send UTF-8.")
        with self._job.stage("text"):
            chunks = self._split(text, self._language, self._job)
        expressive, whole = kittenml_text().has_expression_tag(text), text is self._text
        for index, chunk in enumerate(chunks if markup.has_words("".join(chunks)) else [], 1):
            self.progress = (index, len(chunks) * whole)
            yield [Passage(chunk, chunk, whole and len(chunks) == 1, expressive)]

    def _clean(self, text: str) -> Iterator[Step]:
        whole, short = text is self._text, len(text) <= MAX_INPUT_CHARS
        drafts, count = self._drafts(text), 0
        with self._job.stage("text"):
            ahead = list(drafts if short else itertools.islice(drafts, 2))
        if whole and short:
            if all(isinstance(draft, Pause) for draft in ahead):
                return
            if sum(draft.seconds for draft in ahead if isinstance(draft, Pause)) > MAX_PAUSES_S:
                raise RequestError(f"the pauses are too long in all. Allowed: {MAX_PAUSES_S} s.")
        for draft in itertools.chain(ahead, drafts):
            count += 1 if short else 0 if isinstance(draft, Pause) else len("".join(draft))
            total = (len(ahead) if short else len(text)) * whole
            self.progress = (min(count, total), total)
            if isinstance(draft, Pause):
                yield [draft]
                continue
            with self._job.stage("text"), self._job.interruptible():
                passages = self._passages(draft, alone=whole and len(ahead) == 1)
            yield passages

    def _drafts(self, text: str) -> Iterator[Draft]:
        for pauses, items in itertools.groupby(self._sentences(text), lambda item: isinstance(item, Pause)):
            if pauses:
                yield from (item for item in items if isinstance(item, Pause))
            else:
                yield from splitting.pack(item for item in items if isinstance(item, str))

    def _sentences(self, text: str) -> Iterator[str | Pause]:
        tags = ""  # emotion tags that stood alone wait for the words that they colour
        for block in itertools.chain.from_iterable(map(blocks, feed.pieces(text))):
            start = 0
            for pause in [*markup.PAUSE.finditer(block), None]:
                part = (tags + block[start : pause and pause.start()]).strip()
                part = part if self._tags else markup.without_markup(part)
                tags = "" if markup.has_words(part) else "".join(markup.EMOTION.findall(part)[-1:]) + " "
                if markup.has_words(part):
                    yield from splitting.sentences(splitting.closed(part, "," if pause else ".") + " ")
                if pause:
                    start = pause.end()
                    yield Pause(markup.pause_seconds(pause))

    def _passages(self, draft: list[str], *, alone: bool) -> Step:
        english = self._options.normalizes(self._language)
        locale = self._options.normalize == "locale" and not english
        text = "".join(spoken(each, self._language, english_rules=english, locale_rules=locale) for each in draft)
        texts = [text]
        if splitting.length(text) > splitting.STRETCHED + 1:  # numbers grow when they are spelled out
            texts = ["".join(chunk) for chunk in splitting.pack(splitting.sentences(text))]
        texts = [self._finished(each) for each in texts if markup.has_words(each)]
        written = "".join(draft).strip() if len(texts) == 1 else None
        return [
            Passage(each, written or each, alone and bool(written), bool(markup.MARKUP.search(each))) for each in texts
        ]

    def _finished(self, text: str) -> str:
        """With a capital, a last mark, and the emotion that is in force."""
        text = splitting.closed(text.strip(), ",")
        if not self._mid_sentence:
            first = rf"^(?:{markup.TAG.pattern}|\P{{L}})*+\K[\p{{Latin}}\p{{Greek}}\p{{Cyrillic}}]"
            text = regex.sub(first, lambda found: found[0].title(), text)
        if self._emotion and not markup.EMOTION.match(text):
            text = f"{self._emotion} {text}"
        self._emotion = "".join(markup.EMOTION.findall(text)[-1:])
        self._mid_sentence = text.endswith((",", ";"))
        return text


def halved(passage: Passage) -> list[Passage]:
    """A passage that was too long for the model, as two. The second keeps the emotion."""
    texts = [splitting.closed(half, ",") for half in splitting.halves(passage.text) if markup.has_words(half)]
    if len(texts) < 2:
        return [passage]
    if not markup.EMOTION.match(texts[1]):
        texts[1] = " ".join([*markup.EMOTION.findall(texts[0])[-1:], texts[1]])
    return [Passage(text, text, expressive=passage.expressive) for text in texts]
