"""Decides which chunks work next. It changes only when a chunk is spoken, never how it sounds.

A request's first unfinished chunk is its *head*. Its later chunks *look ahead*: they ride along in the step of the
language model, which reads the weights once for all, and have their audio decoded when they become the head.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from kitten_speech.engines.kitten2.batching.chunk import Chunk, Phase

KV_LIMIT_BYTES = 600 << 20  # past this, one sequence runs alone until it ends and gives its memory back
# A daemon kills a worker that is silent for long, and a worker speaks up only when a head is done.
PATIENCE_S = 90


@dataclass(frozen=True)
class Queue:
    """One request's unfinished chunks, in order."""

    chunks: Sequence[Chunk]
    waited_s: float  # since its head became the head


class Scheduler:
    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._audio_lead_s = 0.0  # how much more time audio has had than tokens, while both had work

    def choose(self, queues: Sequence[Queue], prefix_bytes: int) -> list[Chunk]:
        """The chunks to advance: one in the phase PROMPT or AUDIO, or several in the phase TOKENS.

        `queues` has the request that has waited longest first.
        """
        heads = [queue.chunks[0] for queue in queues]
        decode = _next_decode(heads)
        batch = self._batch(queues, prefix_bytes)
        if decode and any(chunk in heads for chunk in batch):
            if self._audio_lead_s <= 0:  # the two halves of the model share the time equally
                return [decode]
        else:
            self._audio_lead_s = 0.0
            if decode:
                return [decode]
        prompts = [chunk for chunk in batch if chunk.phase is Phase.PROMPT]
        if prompts:
            return [min(prompts, key=lambda chunk: (chunk not in heads, chunk.tokens_left))]
        return batch

    def record(self, phase: Phase, seconds: float) -> None:
        """Note how long the chosen work took."""
        self._audio_lead_s += seconds if phase is Phase.AUDIO else -seconds

    def _batch(self, queues: Sequence[Queue], prefix_bytes: int) -> list[Chunk]:
        """The chunks that get the language model: all heads first, then all second chunks, and so on.

        No request looks further ahead than the shortest one reaches. A sentence, or a stream, which hands in one
        chunk at a time, therefore shares its steps with the other requests' heads only.
        """
        depth = min((len(queue.chunks) for queue in queues), default=0)
        if any(queue.waited_s > PATIENCE_S for queue in queues):
            depth = 1
        in_order = [queue.chunks[rank] for rank in range(depth) for queue in queues]
        batch = [chunk for chunk in in_order if chunk.phase in (Phase.PROMPT, Phase.TOKENS)][: self._batch_size]
        own_bytes = sum(chunk.sequence.nbytes for queue in queues for chunk in queue.chunks if chunk.sequence)
        if batch and prefix_bytes + own_bytes > KV_LIMIT_BYTES:
            return [min(batch, key=lambda chunk: chunk.tokens_left)]
        return batch


def _next_decode(heads: Sequence[Chunk]) -> Chunk | None:
    """Audio is decoded in the order of the heads, but a decode of under half the size interrupts the one under way.

    A sentence therefore never waits for a long chunk, and the paused decodes together hold less than twice the
    memory of the largest.
    """
    waiting = [chunk for chunk in heads if chunk.phase is Phase.AUDIO]
    under_way = [chunk for chunk in waiting if chunk.decoding]
    chosen = min(under_way, key=lambda chunk: chunk.audio_tokens, default=None)
    for chunk in waiting:
        if chosen is None or chunk.audio_tokens < chosen.audio_tokens / 2:
            chosen = chunk
    return chosen
