"""Turns the times of a book's parts into the SMIL files that pair each marked element with a clip of audio."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lxml import etree

from kitten_speech.book.assemble import Timeline
from kitten_speech.book.read_along.marking import Target
from kitten_speech.book.read_along.xml import Element, add, link

SMIL = "http://www.w3.org/ns/SMIL"
LEAD_S = 0.1  # by which a clip starts before its speech, since players seek and decode MP3 a few frames off


@dataclass(frozen=True)
class Clip:
    audio: str  # the name of its file
    start_ms: int
    end_ms: int
    speech_end_ms: int  # after which it has only the pause


def clips_of(audio: str, timeline: Timeline, is_marked: Sequence[bool]) -> list[Clip | None]:
    """Cut a chapter's audio into a clip for each part, with no gaps between them.

    A part that stands nowhere on the page, such as the announcement of a note, joins the next clip and has None.
    """
    parts = timeline.parts
    cuts = [max(later.start - LEAD_S, (earlier.end + later.start) / 2) for earlier, later in itertools.pairwise(parts)]
    last = max((at for at, marked in enumerate(is_marked) if marked), default=0)
    clips: list[Clip | None] = []
    start_ms = 0
    for at, timed in enumerate(parts):
        end_ms = int(1000 * (cuts[at] if at < last else timeline.seconds))
        clips.append(Clip(audio, start_ms, end_ms, int(1000 * timed.end)) if is_marked[at] else None)
        start_ms = end_ms if is_marked[at] else start_ms
    return clips


def shared(clip: Clip, targets: Sequence[Target]) -> Iterator[Clip]:
    """Share a sentence's clip among its elements by their length. Most sentences have one."""
    lengths = list(itertools.accumulate(target.length for target in targets))
    speech_ms = min(clip.speech_end_ms, clip.end_ms) - clip.start_ms
    cuts = [clip.start_ms + speech_ms * length // max(lengths[-1], 1) for length in lengths[:-1]]
    for start_ms, end_ms in itertools.pairwise([clip.start_ms, *cuts, clip.end_ms]):
        yield replace(clip, start_ms=start_ms, end_ms=end_ms)


def overlay(name: str, page: str, pairs: Sequence[tuple[Target, Clip]]) -> Element:
    """Make the overlay of a page, to be stored as `name`."""
    root = etree.Element(f"{{{SMIL}}}smil", version="3.0", nsmap={None: SMIL})
    body = add(root, "body")
    for number, (target, clip) in enumerate(pairs, 1):
        pair = add(body, "par", {"id": f"clip-{number}"})
        add(pair, "text", {"src": link(name, page, target.id)})
        times = {"clipBegin": clock(clip.start_ms), "clipEnd": clock(clip.end_ms)}
        add(pair, "audio", {"src": link(name, clip.audio), **times})
        pair.tail = "\n"
    return root


def clock(ms: int) -> str:
    return f"{ms // 3_600_000}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"
