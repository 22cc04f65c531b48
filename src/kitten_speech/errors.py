"""The errors that users are meant to see. Each message names the cause and, where there is one, the remedy."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

LONG_NAME = 10  # characters
SHOWN_ERRORS = 20


class SpeechError(Exception):
    """Speech could not be made."""

    def __init__(self, *args: object, option: str | None = None) -> None:
        super().__init__(*args)
        self.option = option  # whose value made a load fail, if that is known


class RequestError(SpeechError):
    """The request breaks a rule. The model is unharmed."""


class NothingToSpeak(RequestError):
    """The input has only punctuation, emoji or markup."""


class LoadError(SpeechError):
    """The model cannot be loaded as it is configured."""


class MissingPackage(LoadError):
    """A package that the model needs is not installed, or has another version."""

    def __init__(self, message: str, *, is_absent: bool = True) -> None:
        super().__init__(message)
        self.is_absent = is_absent


class DeviceLost(SpeechError):
    """The GPU has faulted, and this process cannot use it again."""


class FetchError(SpeechError):
    """A model's files could not be downloaded."""


@contextmanager
def blaming(option: str) -> Iterator[None]:
    """Put a failure of this part of a load down to `option`, unless a part within it has named another."""
    try:
        yield
    except LoadError as error:
        error.option = error.option or option
        raise


def quoted(value: object) -> str:
    """Return a user's value, short enough and tame enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def error_list(heading: str, errors: Sequence[str]) -> str:
    """Put the first errors under a heading, a line each, and count the rest."""
    more = [f"and {len(errors) - SHOWN_ERRORS} more"] if len(errors) > SHOWN_ERRORS else []
    return "\n  ".join([heading, *errors[:SHOWN_ERRORS], *more])


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return ' Did you mean X?' for a near miss, or nothing."""
    folded = {each.casefold(): each for each in known}
    close = difflib.get_close_matches(name[:100].casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]}?" if close else ""


def misspelled(name: str, known: Iterable[str]) -> str | None:
    """Find the known name that is one typing slip away from `name`, or two if it is long."""
    typed = name[:100].strip().casefold().replace("-", "_").replace(" ", "_")
    for each in difflib.get_close_matches(typed, list(known)):
        shared = sum(block.size for block in difflib.SequenceMatcher(None, each, typed).get_matching_blocks())
        unshared = len(typed) + len(each) - 2 * shared  # a wrong letter, or a swap of two, counts as two
        if unshared <= (4 if len(each) >= LONG_NAME else 2):
            return each
    return None


def explain(error: "ValidationError") -> str:
    """Put pydantic's findings on one line."""
    findings = []
    for item in error.errors()[:5]:
        where = ".".join(str(part) for part in item["loc"])
        what = item["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if where and item["type"] not in ("missing", "value_error"):
            what += f", not {quoted(item['input'])}"
        findings.append(f"{where}: {what}" if where else what)
    return "; ".join(findings)
