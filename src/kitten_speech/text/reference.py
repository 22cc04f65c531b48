"""The front end of `text: reference`, which leaves a text to the code of its model's makers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import regex

from kitten_speech.core.job import Job
from kitten_speech.errors import RequestError
from kitten_speech.text.blocks import has_words
from kitten_speech.text.front_end import FrontEnd, LanguageOf, Reader, Script, Step
from kitten_speech.text.gil import sharing_the_gil
from kitten_speech.text.omission import OnOmission, ignore_omission
from kitten_speech.text.parse.markup import read_emotions
from kitten_speech.text.passage import Passage
from kitten_speech.text.pronounce.foreign import ForeignWords, ForeignWordsWithoutMarkup
from kitten_speech.text.written import split_like


@dataclass(frozen=True)
class ReferenceFrontEnd(FrontEnd):
    split: Callable[[str, str, Job], list[str]]  # from a text and its language to its chunks
    is_expressive: Callable[[str], bool]
    matches_makers = True

    def reader(self, script: Script) -> Reader:
        return partial(self._steps, script)

    def foreign_words(
        self, voice: str, language_of: LanguageOf, on_omission: OnOmission = ignore_omission
    ) -> ForeignWords:
        return ForeignWordsWithoutMarkup(voice, language_of, self.capabilities, self.lexicon, on_omission)

    def length(self, text: str) -> float:
        return len(text)  # whatever the script

    def _steps(self, script: Script, text: str) -> Iterator[Step]:
        if broken := regex.search(r"\p{Cs}", text):
            raise RequestError(f"input is not valid Unicode at character {broken.start() + 1}. Send UTF-8.")
        text = script.foreign_words.remove(text)
        script.check_foreign_words_so_far()
        language = script.speller.language
        with script.job.stage("text"), sharing_the_gil():
            chunks = self.split(script.speller.with_day_first_dates(str(text)), language, script.job)
        chunks = list(map(read_emotions, chunks))
        if not any(map(has_words, chunks)):
            return
        only_chunk = len(chunks) == 1 and not script.is_live
        expressive = self.is_expressive(text)
        for number, (chunk, written) in enumerate(zip(chunks, split_like(read_emotions(text), chunks), strict=True), 1):
            script.progress = (number, len(chunks))
            yield [Passage(chunk, written, only_chunk, expressive, language=language)]
