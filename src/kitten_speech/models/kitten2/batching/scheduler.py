"""Decides which chunks work next. It changes only when a chunk is spoken, never how it sounds.

A request's first unfinished chunk is its *head*. Its later chunks *look ahead*: they ride along in the step of the
language model, which reads the weights once for all, and have their audio decoded when they become the head.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from kitten_speech.core.options import DEFAULT_BATCH_SIZE
from kitten_speech.models.kitten2.batching.chunk import Chunk, Phase

# All sequences' keys and values stay near this limit, which grows with a batch size above the default. A step takes one
# sequence for each KV_HEADROOM_BYTES that is left, and always one, so that some end and give their memory back before
# all are at their largest.
KV_LIMIT_BYTES = 490_000_000
KV_HEADROOM_BYTES = 15_000_000
# A daemon kills a worker that is silent for long, and a worker speaks up only when a head is done.
PATIENCE_S = 90
MAX_PASSED_OVER_S = 30  # after other decodes have had this long, a waiting one is no longer interrupted


@dataclass(frozen=True)
class Queue:
    """One request's unfinished chunks, in order."""

    chunks: Sequence[Chunk]
    waited_s: float  # since its head became the head


class Scheduler:
    def __init__(self, batch_size: int, *, overlaps: bool = False) -> None:
        """Start with no history. With `overlaps`, tokens can be made while audio is decoded."""
        self._batch_size = batch_size
        self._overlaps = overlaps
        self._audio_lead_s = 0.0  # how much more time audio has had than tokens, while both had work
        self._prefix_lead_s = 0.0  # and how much more new voices' prefixes have had than the other heads
        self._passed_over_s: dict[Chunk, float] = {}  # for each head whose decode waits or is under way

    def choose(self, queues: Sequence[Queue], prefix_bytes: int) -> list[Chunk]:
        """Return the chunks to advance: one in the phase PROMPT or AUDIO, or several in the phase TOKENS.

        Where the two overlap, one in the phase AUDIO may be followed by several in the phase TOKENS.
        `queues` has the request that has waited longest first.
        """
        heads = [queue.chunks[0] for queue in queues]
        decode = self._next_decode(heads)
        batch = self._share_with_prefixes(self._batch(queues, prefix_bytes), heads)
        prompts = [chunk for chunk in batch if chunk.phase is Phase.PROMPT]
        # A decode shares the time equally with its rivals: other heads, or the prompts whose tokens can overlap it.
        if self._overlaps:
            rivals = prompts
            overlapping = [chunk for chunk in batch if chunk.phase is Phase.TOKENS]
        else:
            rivals = [chunk for chunk in batch if chunk in heads]
            overlapping = []
        if decode is None or not rivals:
            self._audio_lead_s = 0.0
        if decode is not None and self._audio_lead_s <= 0:
            return [decode, *overlapping]
        if prompts:
            return _by_urgency(prompts, heads)[:1]
        return batch

    def record(self, chosen: Sequence[Chunk], phase: Phase, seconds: float) -> None:
        """Note how long the chosen chunks took, and in which phase they were."""
        if phase is not Phase.AUDIO:
            self._audio_lead_s -= seconds
            self._prefix_lead_s += seconds if chosen[0].computes_prefix else -seconds
            return
        self._audio_lead_s += seconds
        for chunk in self._passed_over_s.keys() - chosen:
            self._passed_over_s[chunk] += seconds

    def _share_with_prefixes(self, batch: list[Chunk], heads: Sequence[Chunk]) -> list[Chunk]:
        """Prompts go first, but a new voice's is ten times as long, and gets only half of the time."""
        others = [chunk for chunk in batch if chunk in heads and not chunk.computes_prefix]
        if not others or not any(chunk.computes_prefix for chunk in batch):
            self._prefix_lead_s = 0.0
        return others if self._prefix_lead_s > 0 else batch

    def _next_decode(self, heads: Sequence[Chunk]) -> Chunk | None:
        """Choose the next audio decode: in the order of the heads, but one of under half the size interrupts another.

        A sentence therefore does not wait for a long chunk, and only a few paused decodes hold memory at once.
        """
        waiting = [chunk for chunk in heads if chunk.phase is Phase.AUDIO]
        self._passed_over_s = {chunk: self._passed_over_s.get(chunk, 0.0) for chunk in waiting}
        under_way = [chunk for chunk in waiting if chunk.decoding]
        overdue = [chunk for chunk in waiting if self._passed_over_s[chunk] > MAX_PASSED_OVER_S]
        if overdue:
            return min(under_way or overdue, key=lambda chunk: chunk.audio_tokens)
        chosen = min(under_way, key=lambda chunk: chunk.audio_tokens, default=None)
        for chunk in waiting:
            if chosen is None or chunk.audio_tokens < chosen.audio_tokens / 2:
                chosen = chunk
        return chosen

    def _batch(self, queues: Sequence[Queue], prefix_bytes: int) -> list[Chunk]:
        """Return the chunks that get the language model: all heads first, then all second chunks, and so on.

        No request looks further ahead than the shortest one reaches. A sentence, or a stream, which hands in one
        chunk at a time, therefore shares its steps with the other requests' heads only.
        """
        depth = min((len(queue.chunks) for queue in queues), default=0)
        if any(queue.waited_s > PATIENCE_S for queue in queues):
            depth = 1
        in_order = [queue.chunks[rank] for rank in range(depth) for queue in queues]
        ready = [chunk for chunk in in_order if chunk.phase in (Phase.PROMPT, Phase.TOKENS)]
        batch = ready[: self._batch_size]
        room = self._sequences_that_fit(queues, prefix_bytes)
        if len(batch) > room:
            heads = [queue.chunks[0] for queue in queues]
            return _by_urgency(batch, heads)[:room]
        return batch

    def _sequences_that_fit(self, queues: Sequence[Queue], prefix_bytes: int) -> int:
        """Return how many sequences the next step may take, given the memory that keys and values hold now."""
        sequence_bytes = sum(chunk.sequence.nbytes for queue in queues for chunk in queue.chunks if chunk.sequence)
        limit = KV_LIMIT_BYTES * max(self._batch_size, DEFAULT_BATCH_SIZE) // DEFAULT_BATCH_SIZE
        free_bytes = limit - prefix_bytes - sequence_bytes
        return max(free_bytes // KV_HEADROOM_BYTES, 1)


def _by_urgency(chunks: Sequence[Chunk], heads: Sequence[Chunk]) -> list[Chunk]:
    """Sort heads first, and otherwise those nearest to their end."""
    return sorted(chunks, key=lambda chunk: (chunk not in heads, chunk.tokens_left))
