"""From a prompt to codec tokens: the cached voice prefix, the prefill, and the step."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kitten_speech.engines.kitten2.lm.qwen3 import Qwen3
from kitten_speech.engines.kitten2.lm.sampler import Sampler
from kitten_speech.job import Job

PREFILL_BATCH = 32  # tokens between looks at the cancel flag; their activations also fit a core's cache
CACHED_VOICES = 4  # a prefix is about 33 MB at full size


@dataclass(frozen=True)
class Prompt:
    voice: str
    speaker: Tensor  # the voice's embedding, as one row
    tokens: list[int]
    prefix: int  # how many of the tokens are the same whenever this voice speaks


class Decoder:
    def __init__(self, model: Qwen3, token_map: Any, capacity: int) -> None:
        device = model.ops.device
        self.model = model
        self.sampler = Sampler(token_map, device)
        self.prefixes: OrderedDict[str, Tensor] = OrderedDict()
        self._ends = {token_map.speech_end_id, token_map.stop_id}
        self._tokens: list[int] = self.sampler.tokens.tolist()
        self._head = model.embedding[self._tokens].to(device)  # tied: also the input embedding of a sampled row

        # All that a step reads and writes.
        self.cache = model.ops.new_cache(capacity)
        self.position = torch.zeros(1, dtype=torch.long, device=device)
        self.logits = torch.zeros(len(self._tokens), device=device)
        self.noise = torch.ones(len(self._tokens), device=device)

    def generate(self, prompt: Prompt, settings: Mapping[str, Any], budget: int, job: Job) -> list[int]:
        """At most `budget` token ids, of which the last is an end token unless the budget ran out."""
        with job.stage("prompt"):
            self.prefill(prompt, budget, job)
            self.sampler.reset(settings, prompt.tokens)
        tokens: list[int] = []
        with job.stage("tokens"):
            while len(tokens) < budget and not self._ends.intersection(tokens[-1:]):
                job.check()
                self.draw_noise()
                tokens.append(self._tokens[int(self.step())])
        return tokens

    def step(self) -> Tensor:
        """Sample a row from `logits` and run it through the model. Static shapes, and no host reads."""
        row = self.sampler.sample(self.logits, self.noise)
        self.feed(row)
        return row

    def feed(self, row: Tensor) -> None:
        x = self._head.index_select(0, row).to(self.model.ops.dtype)
        self.logits.copy_(self.model.ops.head(self.model.forward(x, self.position, self.cache), self._head))
        self.position.add_(1)

    def draw_noise(self) -> None:
        """Take from torch's generator what kittenml's `multinomial` over the whole vocabulary takes.

        A seed then gives kittenml's tokens until rounding tips a close call. On a CPU, `exponential_` is this
        formula on float64 uniforms; applying it to the speech rows alone is five times faster.
        """
        uniform = torch.rand(len(self.model.embedding), dtype=torch.float64)
        self.noise.copy_(-torch.log1p(-uniform[self.sampler.tokens]))

    def prefill(self, prompt: Prompt, budget: int, job: Job) -> None:
        """Leave the first step's logits in `logits`, and room for `budget` more tokens in the cache."""
        if len(prompt.tokens) + budget > self.cache.shape[3]:
            self.cache = self.model.ops.new_cache(len(prompt.tokens) + budget)
        self.load_prefix(prompt, job)
        hidden = self._run(self.model.embed(prompt.tokens[prompt.prefix :]), prompt.prefix, job)
        self.logits.copy_(self.model.ops.head(hidden, self._head))
        self.position.fill_(len(prompt.tokens))

    def load_prefix(self, prompt: Prompt, job: Job) -> None:
        slots = self.cache[:, :, :, : prompt.prefix]
        if prompt.voice in self.prefixes:
            self.prefixes.move_to_end(prompt.voice)
            slots.copy_(self.prefixes[prompt.voice])
            return
        x = torch.cat([self.model.embed_speaker(prompt.speaker), self.model.embed(prompt.tokens[1 : prompt.prefix])])
        self._run(x, 0, job)
        self.prefixes[prompt.voice] = slots.clone(memory_format=torch.contiguous_format)
        if len(self.prefixes) > CACHED_VOICES:
            self.prefixes.popitem(last=False)

    def _run(self, x: Tensor, start: int, job: Job) -> Tensor:
        positions = torch.arange(start, start + len(x), device=x.device)
        for rows, where in zip(x.split(PREFILL_BATCH), positions.split(PREFILL_BATCH), strict=True):
            job.check()
            hidden = self.model.forward(rows, where, self.cache)
        return hidden
