"""From a prompt to codec tokens: the cached voice prefix, the prefill, and the step."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kitten_speech.engines.kitten2.lm.qwen3 import Qwen3
from kitten_speech.engines.kitten2.lm.sampler import Sampler
from kitten_speech.job import Job

PREFILL_BATCH = 32  # tokens between looks at the cancel flag; their activations also fit a core's cache
CACHED_VOICES = 2  # a prefix is about 33 MB at full size


@dataclass(frozen=True)
class Prompt:
    voice: str  # the same only for the same speaker and prefix
    speaker: Tensor  # the voice's embedding, as one row
    tokens: list[int]
    prefix: int  # how many of the tokens are the same whenever this voice speaks
    lasting: str = ""  # a built-in voice's name: its prefix is worth keeping on disk


Keep = Callable[[Prompt, Callable[[], Tensor]], Tensor]


def generator_of(device: torch.device) -> torch.Generator:
    """The one that kittenml draws from."""
    if device.type == "cuda":
        return torch.cuda.default_generators[torch.cuda.current_device()]
    return torch.default_generator


class Decoder:
    def __init__(self, model: Qwen3, token_map: Any, capacity: int, keep: Keep = lambda prompt, make: make()) -> None:
        """`keep` may answer for a prefix's KV from a larger store."""
        device = model.ops.device
        self.model, self._keep = model, keep
        self.sampler = Sampler(token_map, device)
        self.prefixes: OrderedDict[str, Tensor] = OrderedDict()
        self.run_step: Callable[[], None] = self.step  # or a graph of it
        self.steps_per_read = 1
        self._ends = {token_map.speech_end_id, token_map.stop_id}

        # All that a step reads and writes. A graph holds their addresses, so they change in place only.
        self.head = model.embedding.index_select(0, self.sampler.tokens)  # tied: also the sampled rows' embedding
        self.cache = model.ops.new_cache(capacity)
        self.position = torch.zeros(1, dtype=torch.long, device=device)
        self.sampled = torch.zeros(capacity, dtype=torch.long, device=device)  # the token at each position
        self.logits = torch.zeros(len(self.head), device=device)
        self.noise = torch.ones(len(self.head), device=device)

    def tensors(self) -> list[Tensor]:
        owners = (self, self.sampler, self.model, *self.model.layers)
        return [*self.cache, *(each for owner in owners for each in vars(owner).values() if isinstance(each, Tensor))]

    def fits(self, prompt: Prompt, budget: int) -> bool:
        return len(prompt.tokens) + budget <= len(self.sampled)

    def reserve(self, prompt: Prompt, budget: int) -> None:
        """Make it fit. Not for a captured step, which holds the old addresses."""
        if not self.fits(prompt, budget):
            self.cache = self.model.ops.new_cache(len(prompt.tokens) + budget)
            self.sampled = self.sampled.new_zeros(len(prompt.tokens) + budget)

    def generate(self, prompt: Prompt, settings: Mapping[str, Any], budget: int, job: Job) -> Iterator[int]:
        """At most `budget` token ids, of which the last is an end token unless the budget ran out."""
        with job.stage("prompt"):
            self.prefill(prompt, job)
            self.sampler.reset(settings, prompt.tokens)
        end = len(prompt.tokens) + budget
        for start in range(len(prompt.tokens), end, self.steps_per_read):
            with job.stage("tokens"):
                tokens = self._burst(start, min(self.steps_per_read, end - start))
            yield from tokens
            if tokens[-1] in self._ends:
                return

    @torch.no_grad()
    def _burst(self, start: int, steps: int) -> list[int]:
        """Several steps and one read. Steps past an end token leave no trace, not even in the random stream."""
        generator, states = generator_of(self.position.device), []
        for _ in range(steps):
            self.draw_noise()
            states.append(generator.get_state())
            self.run_step()
        tokens: list[int] = self.sampled[start : start + steps].tolist()
        for index, token in enumerate(tokens):
            if token in self._ends:
                generator.set_state(states[index])
                return tokens[: index + 1]
        return tokens

    def step(self) -> None:
        """Sample a row from `logits` and run it through the model. Static shapes, and no host reads."""
        row = self.sampler.sample(self.logits, self.noise)
        self.sampled.index_copy_(0, self.position, self.sampler.tokens.index_select(0, row))
        x = self.head.index_select(0, row).to(self.model.ops.dtype)
        self.logits.copy_(self.model.ops.head(self.model.forward(x, self.position, self.cache), self.head))
        self.position.add_(1)

    @torch.no_grad()
    def force(self, token: int) -> None:
        """Take `token` as the next one, through the very step that decodes."""
        self.logits.copy_(torch.where(self.sampler.tokens == token, 0, -torch.inf))
        self.run_step()

    def draw_noise(self) -> None:
        """Take from torch's generator what kittenml's `multinomial` over the whole vocabulary takes.

        A seed then gives kittenml's tokens until rounding tips a close call. On a CPU, `exponential_` is the
        formula below on float64 uniforms; applying it to the speech rows alone is five times faster.
        """
        vocabulary, rows = len(self.model.embedding), self.sampler.tokens
        if rows.is_cpu:
            self.noise.copy_(-torch.log1p(-torch.rand(vocabulary, dtype=torch.float64).index_select(0, rows)))
        else:
            self.noise.copy_(self.noise.new_empty(vocabulary).exponential_().index_select(0, rows))

    @torch.no_grad()
    def prefill(self, prompt: Prompt, job: Job) -> None:
        """Leave the first step's logits in `logits`."""
        if prompt.voice not in self.prefixes:
            self.prefixes[prompt.voice] = self._keep(prompt, lambda: self._prefix(prompt, job))
        self.prefixes.move_to_end(prompt.voice)
        if len(self.prefixes) > CACHED_VOICES:
            self.prefixes.popitem(last=False)
        for cache, stored in zip(self.cache, self.prefixes[prompt.voice], strict=True):
            cache[:, :, : prompt.prefix] = stored
        hidden = self._run(self.model.embed(prompt.tokens[prompt.prefix :]), prompt.prefix, job)
        self.logits.copy_(self.model.ops.head(hidden, self.head))
        self.position.fill_(len(prompt.tokens))

    def _prefix(self, prompt: Prompt, job: Job) -> Tensor:
        x = torch.cat([self.model.embed_speaker(prompt.speaker), self.model.embed(prompt.tokens[1 : prompt.prefix])])
        self._run(x, 0, job)
        return torch.stack([cache[:, :, : prompt.prefix] for cache in self.cache])

    def _run(self, x: Tensor, start: int, job: Job) -> Tensor:
        positions = torch.arange(start, start + len(x), device=x.device)
        for rows, where in zip(x.split(PREFILL_BATCH), positions.split(PREFILL_BATCH), strict=True):
            job.check()
            hidden = self.model.forward(rows, where, self.cache)
        return hidden
