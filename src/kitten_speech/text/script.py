"""The text front end: from a request's text to passages and pauses, one progress step at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import regex

from kitten_speech.errors import RequestError
from kitten_speech.job import Job
from kitten_speech.options import Options
from kitten_speech.request import MAX_INPUT_CHARS
from kitten_speech.text import feed, markup, reference, splitting
from kitten_speech.text.blocks import blocks
from kitten_speech.text.gil import sharing_the_gil
from kitten_speech.text.passage import Passage, Pause
from kitten_speech.text.spoken import spoken

MAX_PAUSES_S = 600  # in a text of up to MAX_INPUT_CHARS, which could otherwise ask for hours of silence
Split = Callable[[str, str, Job], list[str]]
Step = list[Passage | Pause]
Draft = list[str] | Pause  # a chunk's sentences, not yet normalized


class Script:
    """Iterates over a request's steps. A text that is still arriving is spoken sentence by sentence."""

    def __init__(
        self,
        text: str | Iterable[str],
        language: str,
        options: Options,
        tags: bool,
        split: Split,
        job: Job,
        *,
        streamed: bool = False,
    ) -> None:
        """`tags` says whether the model takes markup, and `split` is its own front end, for `text: reference`."""
        self._text, self._language, self._options, self._tags = text, language, options, tags
        self._split, self._job = split, job
        self._is_live = not isinstance(text, str)
        self._pack = splitting.pack
        if streamed and options.stream_policy == "sentence":
            self._pack = splitting.GrowingChunks().pack
        self._emotion, self._mid_sentence = "", False
        self.progress = (0, 0)  # done and in all: steps, or for a long text characters. 0 in all is unknown

    def __iter__(self) -> Iterator[Step]:
        texts = [self._text] if isinstance(self._text, str) else feed.finished_sentences(self._text)
        steps_of = self._clean if self._options.text == "clean" else self._reference
        said = False
        for number, step in enumerate(itertools.chain.from_iterable(map(steps_of, texts)), 1):
            if self._is_live:
                self.progress = (number, 0)
            said = said or any(isinstance(item, Passage) for item in step)
            yield step
        if not said:
            raise markup.nothing_to_speak()

    def _reference(self, text: str) -> Iterator[Step]:
        if broken := regex.search(r"\p{Cs}", text):
            raise RequestError(f"input is not valid Unicode at character {broken.start() + 1}. Send UTF-8.")
        with self._job.stage("text"), sharing_the_gil():
            chunks = self._split(text, self._language, self._job)
        if not markup.has_words("".join(chunks)):
            return
        only_chunk, expressive = len(chunks) == 1 and not self._is_live, reference.is_expressive(text)
        for number, chunk in enumerate(chunks, 1):
            self.progress = (number, len(chunks))
            yield [Passage(chunk, chunk, only_chunk, expressive)]

    def _clean(self, text: str) -> Iterator[Step]:
        """A short text is read whole, so that its steps can be counted. A long one is read as it is spoken."""
        is_short, drafts = len(text) <= MAX_INPUT_CHARS, self._drafts(text)
        with self._job.stage("text"), sharing_the_gil():
            first_drafts = list(drafts if is_short else itertools.islice(drafts, 2))
        if is_short and not self._is_live:
            pauses = [draft for draft in first_drafts if isinstance(draft, Pause)]
            if len(pauses) == len(first_drafts):
                return
            check_pauses(sum(pause.seconds for pause in pauses))
        only_chunk, characters = len(first_drafts) == 1 and not self._is_live, 0
        for number, draft in enumerate(itertools.chain(first_drafts, drafts), 1):
            if isinstance(draft, Pause):
                step: Step = [draft]
            else:
                characters += len("".join(draft))
                with self._job.stage("text"), sharing_the_gil(), self._job.interruptible():
                    step = self._passages(draft, only_chunk=only_chunk)
            self.progress = (number, len(first_drafts)) if is_short else (min(characters, len(text)), len(text))
            yield step

    def _drafts(self, text: str) -> Iterator[Draft]:
        for pauses, items in itertools.groupby(self._sentences(text), lambda item: isinstance(item, Pause)):
            if pauses:
                yield from (item for item in items if isinstance(item, Pause))
            else:
                yield from self._pack(item for item in items if isinstance(item, str))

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

    def _passages(self, draft: list[str], *, only_chunk: bool) -> Step:
        english = self._options.normalizes(self._language)
        locale = self._options.normalize == "locale" and not english
        text = "".join(spoken(each, self._language, english_rules=english, locale_rules=locale) for each in draft)
        texts = [text]
        if splitting.length(text) > splitting.STRETCHED + 1:  # numbers grow when they are spelled out
            texts = ["".join(chunk) for chunk in splitting.pack(splitting.sentences(text))]
        texts = [self._finished(each) for each in texts if markup.has_words(each)]
        written = "".join(draft).strip() if len(texts) == 1 else None
        return [
            Passage(each, written or each, only_chunk and bool(written), bool(markup.MARKUP.search(each)))
            for each in texts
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


def check_pauses(total_s: float) -> None:
    if total_s > MAX_PAUSES_S:
        raise RequestError(f"the pauses are too long in all. Allowed: {MAX_PAUSES_S} s.")


def halved(passage: Passage) -> list[Passage]:
    """A passage that was too long for the model, as two. The second keeps the emotion."""
    texts = [splitting.closed(half, ",") for half in splitting.halves(passage.text) if markup.has_words(half)]
    if len(texts) < 2:
        return [passage]
    if not markup.EMOTION.match(texts[1]):
        texts[1] = " ".join([*markup.EMOTION.findall(texts[0])[-1:], texts[1]])
    return [Passage(text, text, expressive=passage.expressive) for text in texts]
