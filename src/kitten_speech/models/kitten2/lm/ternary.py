"""lm_decode=ternary on a CPU: the language model on the C kernel, for several sequences in one step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kitten_speech.core.job import Poll
from kitten_speech.models.kitten2.lm.batched import BatchedLM, Sequence
from kitten_speech.models.kitten2.lm.host_sampler import HostSampler, draw_speech_noise
from kitten_speech.models.kitten2.lm.kernel import KernelCache, KVCache
from kitten_speech.models.kitten2.lm.prompt import PrefixCache, Prompt
from kitten_speech.models.kitten2.lm.qwen3 import Qwen3
from kitten_speech.models.kitten2.lm.sampler import Settings, end_tokens, speech_tokens

# Returns a prompt's prefix from a store on disk, or from the function that computes it.
PrefixStore = Callable[[Prompt, Callable[[], Tensor]], Tensor]


@dataclass(eq=False, kw_only=True)
class KernelSequence(Sequence):
    cache: KVCache
    sampler: HostSampler
    logits: Tensor  # for the next token

    @property
    def nbytes(self) -> int:
        return (self.position - self.cache.prefix_length) * self.cache.position_bytes


class TernaryLM(BatchedLM[KernelSequence]):
    def __init__(
        self, model: Qwen3[KernelCache], token_map: Any, store: PrefixStore = lambda prompt, compute: compute()
    ) -> None:
        self.model, self.token_map, self._store = model, token_map, store
        self.prefixes = PrefixCache()
        self.speech_tokens = speech_tokens(token_map, model.ops.device)
        self.head = model.embedding.index_select(0, self.speech_tokens)  # tied: also the sampled rows' embedding
        self._end_tokens = end_tokens(token_map)

    @torch.no_grad()
    def prefix(self, prompt: Prompt, poll: Poll) -> Tensor:
        def compute() -> Tensor:
            cache = KVCache(self.model.config, None, prompt.prefix_length)
            self.model.prefill(self.model.embed_prefix(prompt.speaker, prompt.prefix), 0, [cache], poll)
            return cache.own

        return self.prefixes.get(prompt, lambda: self._store(prompt, compute))

    @torch.no_grad()
    def start(
        self, prompt: Prompt, settings: Settings, budget: int, generator: torch.Generator, poll: Poll
    ) -> KernelSequence:
        cache = KVCache(self.model.config, self.prefix(prompt, poll), len(prompt.suffix) + budget)
        hidden = self.model.prefill(self.model.embed(prompt.suffix), prompt.prefix_length, [cache], poll)
        sampler = HostSampler(self.token_map, settings, prompt.tokens)
        logits = self.model.logits(hidden, self.head)[0]
        return KernelSequence(
            generator=generator, budget=budget, position=len(prompt.tokens), cache=cache, sampler=sampler, logits=logits
        )

    @torch.no_grad()
    def step(self, sequences: list[KernelSequence]) -> None:
        running, rows = [], []
        for sequence in sequences:
            noise = draw_speech_noise(sequence.generator, len(self.speech_tokens))
            row = sequence.sampler.sample(sequence.logits.numpy(), noise.numpy())
            sequence.append(int(self.speech_tokens[row]), self._end_tokens)
            if not sequence.finished:
                running.append(sequence)
                rows.append(row)
        if running:
            self.forward(running, torch.tensor(rows))

    @torch.no_grad()
    def forward(self, sequences: list[KernelSequence], rows: Tensor) -> None:
        """Feed each sequence the token of its row of the head, reading every weight once for all of them."""
        x = self.head.index_select(0, rows).to(self.model.ops.dtype)
        positions = torch.tensor([sequence.position for sequence in sequences])
        hidden = self.model.forward(x, positions, [sequence.cache for sequence in sequences])
        for sequence, logits in zip(sequences, self.model.logits(hidden, self.head), strict=True):
            sequence.logits = logits
            sequence.position += 1
