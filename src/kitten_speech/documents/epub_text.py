"""Decodes the many files of one book."""

from collections import defaultdict
from collections.abc import Mapping

from kitten_speech.core.job import Watcher
from kitten_speech.text.decode import decode

_BETWEEN_FILES = "\n<!-- the next file of the book -->\n"


class _Warnings(Watcher):
    def __init__(self) -> None:
        self.messages: list[str] = []

    def warn(self, message: str) -> None:
        self.messages.append(message.removeprefix("Warning: "))


def decode_files(files: Mapping[str, bytes], source: str, encoding: str | None) -> tuple[dict[str, str], list[str]]:
    """Return each file's text, and each warning once.

    A title page is too short to show its encoding, so files that are not Unicode and start alike are decoded as one.
    """
    texts: dict[str, str] = {}
    alike: defaultdict[bytes, list[str]] = defaultdict(list)
    for name, data in files.items():
        alone = _Warnings()
        texts[name] = decode(data, source, encoding, watcher=alone)
        if alone.messages:
            alike[data[: max(data.find(b"<html"), 0)]].append(name)
    together = _Warnings()
    for names in alike.values():
        joined = decode(_BETWEEN_FILES.encode().join(files[name] for name in names), source, watcher=together)
        texts.update(zip(names, joined.split(_BETWEEN_FILES), strict=True))
    return texts, list(dict.fromkeys(together.messages))
