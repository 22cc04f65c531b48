"""A model for the CLI, the server and the API: where its files are, fetching them, and this machine's defaults."""

import contextlib
import gc
import itertools
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kitten_speech import cores
from kitten_speech.blends import voices_in
from kitten_speech.capabilities import Capabilities
from kitten_speech.engines import catalog
from kitten_speech.engines.aligner import files as aligner_files
from kitten_speech.engines.family import Model
from kitten_speech.engines.loaded import LoadedModel
from kitten_speech.errors import DeviceLost, FetchError, LoadError, MissingPackage, RequestError
from kitten_speech.job import Watcher
from kitten_speech.models import saved
from kitten_speech.models.pins import Pins
from kitten_speech.models.store import default_root
from kitten_speech.models.voice import family_of
from kitten_speech.options import Options
from kitten_speech.request import MAX_SPEED, MIN_SPEED
from kitten_speech.text.foreign import ForeignWords
from kitten_speech.text.lexicon import read_lexicon
from kitten_speech.text.omission import OnOmission, ignore_omission
from kitten_speech.text.script import named_voices

FALLBACK_KEEPS = ("text", "normalize", "lexicon", "threads", "concurrency", "stream_policy")  # of the options


class LocalModel:
    """A folder that the user names is used as it is. Without one, the cache folder is filled as needed."""

    def __init__(self, weights: Path | None, options: Mapping[str, Any], watcher: Watcher | None = None) -> None:
        """An option that is None counts as not given."""
        given = self._given = {key: value for key, value in options.items() if value is not None}
        self.family, self.entry = catalog.find(str(given.get("model", catalog.DEFAULT_MODEL)))
        self.weights, self.root = weights, weights or default_root()
        self._in_cache = weights is None
        self._watcher = watcher or Watcher()
        everything = {"stream": True, "min_speed": MIN_SPEED, "max_speed": MAX_SPEED}
        self._fields = {**everything, **self.family.local_defaults(given), **given, "model": self.entry.name}
        pins_file = given.get("pins") or (weights and self.family.own_pins(weights))
        self._fields["pins"] = str(Path(pins_file).absolute()) if pins_file else None
        if given.get("lexicon"):
            self._fields["lexicon"] = str(Path(given["lexicon"]).absolute())  # for workers, which start elsewhere
        self.given_options = catalog.parse_options(self._fields)
        self._pins = Pins.read(Path(pins_file)) if pins_file else None
        read_lexicon(self.given_options.lexicon)  # so that a mistake in it costs no download

    @property
    def standin(self) -> bool:
        return self._pins is not None and self._pins.standin

    def capabilities(self) -> Capabilities:
        """Known without a download, so that a mistyped voice does not cost one."""
        if not self._needs_fetch():
            with contextlib.suppress(MissingPackage):  # which the load reports, unless another model takes over
                return catalog.open_model(self.root, self.given_options).capabilities
        return self.given_options.narrow(self.entry.published)

    def fetch(self, extras: Collection[str] = (), *, accept_license: bool = False) -> int:
        """Check every hash, and download what is missing or wrong. Returns the number of downloads."""
        from kitten_speech.models.fetch import fetch

        if self.entry.needs_acceptance and not accept_license and not self.standin:
            raise RequestError(
                f"downloading {self.entry.name} accepts its licence: {self.entry.licence}.\n"
                f"Read {self.entry.licence_url}\n"
                f"If you agree, run: kitten-speech fetch --model {self.entry.name} --accept-license"
            )
        self._watcher.note(f"Fetching {self.entry.name} into {self.root}.\n{self.entry.notice}")
        count = fetch(self.root, self.entry, self._pins, {*extras, *self.given_options.extras}, self._watcher)
        if (store := self.family.voice_store()) and self._pins is None:
            store.fetch_with_the_model(self.root, self._watcher)
        return count

    def named_voices(self, text: str) -> list[str]:
        return named_voices(text, self.given_options)

    def foreign_words(self, voice: str, on_omission: OnOmission = ignore_omission) -> ForeignWords:
        """Make the filter for a text that starts in this voice, which need not have been fetched."""
        return ForeignWords(voice, self._language_of, self.given_options, self.capabilities(), on_omission)

    def _language_of(self, voice: str) -> str:
        offered = self.capabilities_with([voice])
        if saved.cloned_voice(voice, offered, files=True):
            return offered.cloned_language
        network = voice if voice in offered.voices else voice.partition(":")[0]  # a catalog lists no speakers
        return offered.language(network or offered.default_voice)

    def capabilities_with(self, names: Iterable[str]) -> Capabilities:
        """As if these voices had been fetched."""
        offered, store = self.capabilities(), self.family.voice_store()
        if store is None or not self._to_fetch(names):
            return offered
        return replace(offered, voices={**store.languages(), **offered.voices})

    def fetch_voices(self, names: Collection[str]) -> bool:
        """Fetch those voices that the cache lacks and the family's store has. Returns whether there were any."""
        store = self.family.voice_store()
        if store is None or not self._in_cache or not (missing := self._to_fetch(names)):
            return False
        for name in missing:
            store.fetch(self.root, name, self._watcher)
        self.fetch_if_missing()
        return True

    def _to_fetch(self, names: Iterable[str]) -> list[str]:
        store = self.family.voice_store()
        wanted = [part for name in names for part in voices_in(name) if store and store.may_have(part)]
        if not wanted:
            return []
        offered = self.capabilities()
        present = {name.casefold() for name in (*offered.voices, *offered.unusable_voices)}
        return [name for name in dict.fromkeys(wanted) if name.casefold() not in present]

    def fetch_aligner_if_needed(self) -> None:
        """For a request that asks for word times."""
        if not self.capabilities().word_times:
            self.family.check_packages()
            aligner_files.fetch_if_missing(self._watcher)

    def fetch_if_missing(self) -> None:
        self.family.check_packages()  # before gigabytes are downloaded
        if self._needs_fetch():
            self.fetch()

    def fetched_or_replaced(self) -> "LocalModel":
        """This model, with its files. If the user has chosen none and it cannot be had, a small one instead."""
        try:
            self.fetch_if_missing()
        except (FetchError, MissingPackage) as error:
            if not self._in_cache or "model" in self._given or "pins" in self._given:
                raise
            what = "be fetched" if isinstance(error, FetchError) else "run"
            self._watcher.note(f"{self.family.title} cannot {what}: {error}")
            kept = {name: self._given.get(name) for name in FALLBACK_KEEPS}
            if kept["stream_policy"] not in (None, "off"):
                kept["stream_policy"] = None if kept["text"] == "reference" else "sentence"
            fallback = LocalModel(None, kept | {"model": catalog.FALLBACK_MODEL}, self._watcher)
            self._watcher.note(f"Using {fallback.family.title} instead.")
            fallback.fetch_if_missing()
            return fallback
        return self

    @cached_property
    def candidates(self) -> list[dict[str, Any]]:
        """The user's options, completed in each way that may run on this machine. The fastest comes first."""
        found = self.family.candidates(self.given_options, self._fields, self._watcher)
        return [_with_default_threads(self._fields | choices) for choices in found]

    @property
    def options(self) -> dict[str, Any]:
        return self.candidates[0]

    def open(self) -> Model[Any]:
        self.fetch_if_missing()
        return catalog.open_model(self.root, catalog.parse_options(self.options))

    def load(self, fallbacks: Sequence[Mapping[str, Any]] = ()) -> LoadedModel:
        """With the first candidate, or else of `fallbacks`, that loads. Each step down is a warning that says why."""
        self.fetch_if_missing()
        *faster, slowest = [catalog.parse_options(fields) for fields in (*self.candidates, *fallbacks)]
        if self.standin:
            self._watcher.note("These weights are a stand-in: the audio will be noise.")
        for options, fallback in itertools.pairwise([*faster, slowest]):
            model = self._ready_to_load(options)
            self.family.device(options)  # a GPU that is not there is no reason to try the next on it
            try:
                return LoadedModel(model)
            except LoadError as error:
                self._watcher.warn(step_down_note(error, fallback))
            except DeviceLost as error:
                raise LoadError(
                    f"{options.summary} cannot run: {error} Start again with {fallback.summary}."
                ) from error
            gc.collect()  # the failed load's weights
        return LoadedModel(self._ready_to_load(slowest))

    def _ready_to_load(self, options: Options) -> Model[Any]:
        model = catalog.open_model(self.root, options)
        cores.set_wait_policy(options.threads)
        return model

    def _needs_fetch(self) -> bool:
        if not self._in_cache:
            if not self.root.is_dir():
                raise LoadError(f"{self.root} is not a folder of weights. `kitten-speech fetch` makes one.")
            return False
        try:
            pins = self._pins or self.entry.pins(self.root)
        except LoadError:
            return True
        return bool(pins.problems(self.root, self.given_options.extras))


def with_model_for_voice(options: Mapping[str, Any], voice: str | None) -> dict[str, Any]:
    """Where the user names no model, a voice that only another model has chooses that one."""
    if "model" in options or "pins" in options or not voice:
        return dict(options)
    cloned = [path for name, path in saved.saved().items() if name.casefold() == voice.casefold()]
    model = catalog.model_of_cloned_voice(family_of(cloned[0])) if cloned else catalog.model_of_voice(voice)
    return dict(options) if model in (None, catalog.DEFAULT_MODEL) else {**options, "model": model}


def step_down_note(error: LoadError, fallback: Options) -> str:
    return f"Stepping down to {fallback.summary}, because {error}"


def _with_default_threads(fields: dict[str, Any]) -> dict[str, Any]:
    if "threads" in fields or catalog.parse_options(fields).keeps_library_threads:
        return fields
    threads = cores.default_threads()
    if threads and (torch := sys.modules.get("torch")):
        threads = min(threads, torch.get_num_threads())  # the calling program may have lowered it
    return fields | {"threads": threads} if threads else fields
