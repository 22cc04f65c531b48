"""What turns a request's text into passages. A model has one front end, which the option `text` chooses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from kitten_speech.core.capabilities import Capabilities
from kitten_speech.core.job import Job
from kitten_speech.core.options import Options
from kitten_speech.errors import NothingToSpeak
from kitten_speech.text import source
from kitten_speech.text.arriving import FLUSH
from kitten_speech.text.gil import sharing_the_gil
from kitten_speech.text.normalize.spoken import Speller
from kitten_speech.text.omission import Omission, OnOmission, ignore_omission
from kitten_speech.text.parse import feed
from kitten_speech.text.passage import Passage, Pause, VoiceChange
from kitten_speech.text.pronounce.foreign import LEFT_OUT, ForeignWords
from kitten_speech.text.pronounce.lexicon import Lexicon

_NO_WORDS = "input has nothing to speak. It needs at least one letter or digit that is not left out."
Step = list[Passage | Pause | VoiceChange]
LanguageOf = Callable[[str], str]  # takes a voice's name, and refuses an unknown one


@dataclass(frozen=True)
class FrontEnd(ABC):
    options: Options
    capabilities: Capabilities
    lexicon: Lexicon
    # Whether the audio must be what the code of the model's makers gives, so that no engine may improve on it.
    matches_makers: ClassVar[bool]

    @abstractmethod
    def reader(self, script: "Script") -> "Reader":
        """Start on one request's text."""

    @abstractmethod
    def foreign_words(
        self, voice: str, language_of: LanguageOf, on_omission: OnOmission = ignore_omission
    ) -> ForeignWords:
        """Start to look for the words of one text that its voices cannot speak."""

    @abstractmethod
    def length(self, text: str) -> float:
        """Estimate how long a passage takes to say, in English characters."""

    def named_voices(self, text: str) -> list[str]:
        """List the names in a whole text's [voice:NAME] tags, each once."""
        return []

    def asks_for_phonemes(self, text: str) -> bool:
        return False

    def sentences(self, fragments: Iterable[str], language: str) -> Iterator[str]:
        """Cut arriving text into what can be spoken before the rest has come."""
        return feed.finished_sentences(fragments, is_markdown=False)


Reader = Callable[[str], Iterator[Step]]  # is given the whole text, or each of its sentences as it arrives


class Script:
    """Iterates over a request's steps. A text that is still arriving is spoken sentence by sentence."""

    def __init__(
        self,
        text: str | Iterable[str],
        language: str,
        front_end: FrontEnd,
        job: Job,
        *,
        language_of: LanguageOf | None = None,
        streamed: bool = False,
        on_omission: OnOmission = ignore_omission,
    ) -> None:
        """Take a request's text. `language_of` is for [voice:NAME] tags, and by default knows the model's voices."""
        self.job = job
        self.language_of = language_of or front_end.capabilities.language
        self.is_live = not isinstance(text, str)
        self.is_streamed = streamed
        self.on_omission = on_omission
        self.speller = Speller(
            language, front_end.options, front_end.lexicon, front_end.capabilities.phonemes, job.warn_once
        )
        self.progress = (0, 0)  # done and in all: steps, or for a long text characters. 0 in all is unknown
        self._text = text
        self._front_end = front_end
        self._first_language = language
        self.foreign_words = front_end.foreign_words("", self._language_of_any, self._report_foreign_words)

    def __iter__(self) -> Iterator[Step]:
        texts: Iterable[str]
        if isinstance(self._text, str):
            with sharing_the_gil(), self.job.interruptible():  # so that a refusal costs no audio
                self._front_end.foreign_words("", self._language_of_any).check_whole(self._text)
            texts = [source.located(self._text)]
        else:
            texts = self._front_end.sentences(self._text, self.speller.language)
        read = self._front_end.reader(self)
        has_words = False
        for number, step in enumerate(self._steps(texts, read), 1):
            if self.is_live:
                self.progress = (number, 0)
            has_words = has_words or any(isinstance(item, Passage) for item in step)
            yield step
        if self.is_live:
            self.foreign_words.check()
        if not has_words:
            raise NothingToSpeak(_NO_WORDS)

    def _steps(self, texts: Iterable[str], read: Reader) -> Iterator[Step]:
        for text in texts:
            if text is not FLUSH:
                yield from read(text)
            elif self._front_end.capabilities.live_words:  # such a model keeps its last words back until a pause
                yield [Pause(0.0)]

    def check_foreign_words_so_far(self) -> None:
        """Refuse arriving text once it is clearly in another script. A whole text has been judged already."""
        if self.is_live:
            self.foreign_words.check(more_to_come=True)

    def _language_of_any(self, name: str) -> str:
        return self.language_of(name) if name else self._first_language

    def _report_foreign_words(self, omission: Omission) -> None:
        self.job.warn_once(LEFT_OUT)
        self.on_omission(omission)
