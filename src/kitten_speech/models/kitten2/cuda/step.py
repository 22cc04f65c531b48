"""One step of up to 32 sequences, sampler included, as a CUDA graph for each number of them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import torch
from torch import Tensor

from kitten_speech.models.kitten2.cuda.forward import Model, forward, score
from kitten_speech.models.kitten2.cuda.graph_pool import GraphPool, Work
from kitten_speech.models.kitten2.cuda.kernels import sample
from kitten_speech.models.kitten2.cuda.kernels.sample import Samplers
from kitten_speech.models.kitten2.cuda.pages import new_pages


class State(NamedTuple):
    """All that a step reads and changes besides the pages, with a row for each sequence."""

    logits: Tensor  # for the next token
    positions: Tensor  # of the next token
    tables: Tensor
    samplers: Samplers

    def tensors(self) -> list[Tensor]:
        return [self.logits, self.positions, self.tables, *self.samplers]

    @classmethod
    def from_tensors(cls, tensors: Sequence[Tensor]) -> Self:
        logits, positions, tables, *samplers = tensors
        return cls(logits, positions, tables, Samplers(*samplers))


class Step:
    """The tensors whose addresses a graph holds, for one number of sequences."""

    def __init__(self, model: Model, head: Tensor, is_audio: Tensor, states: Sequence[State]) -> None:
        self._model = model
        self._head = head
        self._is_audio = is_audio
        self.state = State.from_tensors([torch.cat(parts) for parts in _by_field(states)])
        self.noise = torch.ones_like(self.state.logits)
        self.chosen = torch.zeros_like(self.state.positions)

    def __call__(self) -> None:
        """Sample a row for each sequence and run it through the model. Nothing is read back to the host."""
        logits, positions, tables, samplers = self.state
        sample.sample(logits, self.noise, positions, self._is_audio, samplers, self.chosen)
        x = self._head.index_select(0, self.chosen).float()  # the head is tied to the embedding
        forward(self._model, x, positions, tables)
        score(self._model, x, self._head, logits)
        positions.add_(1)


class Stepper:
    """Sequences own their state. It is copied into a graph's tensors for some steps, and then back."""

    def __init__(self, model: Model, head: Tensor, is_audio: Tensor) -> None:
        self._new_step = partial(Step, model, head, is_audio)
        self._spare_page = new_pages(model.config, 1, head.device)
        self._pool = GraphPool()
        self._graphs: dict[int, tuple[Step, Work]] = {}

    def run(self, states: Sequence[State], noise: Tensor) -> Tensor:
        """Advance `states` with noise of [sequences, steps, rows]. Returns the rows chosen, as [sequences, steps]."""
        if len(states) not in self._graphs:
            self._graphs[len(states)] = self._capture(states)
        step, replay = self._graphs[len(states)]
        for batched, parts in zip(step.state.tensors(), _by_field(states), strict=True):
            torch.cat(parts, out=batched)
        chosen = []
        for step_noise in noise.unbind(1):
            step.noise.copy_(step_noise)
            replay()
            chosen.append(step.chosen.clone())
        for batched, parts in zip(step.state.tensors(), _by_field(states), strict=True):
            for part, row in zip(parts, batched.split(1), strict=True):
                part.copy_(row)
        return torch.stack(chosen, 1)

    def _capture(self, states: Sequence[State]) -> tuple[Step, Work]:
        step = self._new_step(states)
        # A capture first runs the step, which must not write to a sequence's pages.
        step.state.tables.fill_(self._spare_page.data_ptr())
        step.state.positions.zero_()
        return step, self._pool.capture(step)


def _by_field(states: Sequence[State]) -> list[list[Tensor]]:
    return [list(parts) for parts in zip(*(state.tensors() for state in states), strict=True)]
