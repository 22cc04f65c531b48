"""One step of one sequence on CPU tensors, for the sections that watch what it launches."""

import torch

from gpu_checks.random_lm import IDS
from kitten_speech.models.kitten2.cuda.forward import Model
from kitten_speech.models.kitten2.cuda.kernels.sample import Samplers, audio_rows
from kitten_speech.models.kitten2.cuda.pages import PagedCache, new_pages
from kitten_speech.models.kitten2.cuda.step import State, Step
from kitten_speech.models.kitten2.lm import load_check
from kitten_speech.models.kitten2.lm.sampler import speech_tokens

CPU = torch.device("cpu")


class ExampleStep(Step):
    def __init__(self, model: Model, position: int) -> None:
        self.cache = PagedCache(new_pages(model.config, position + 1, CPU).zero_())
        head = model.embedding_rows(speech_tokens(IDS))
        samplers = Samplers.start(IDS, load_check.SETTINGS, [], CPU)
        state = State(torch.randn(1, len(head)), torch.tensor([position]), self.cache.table, samplers)
        super().__init__(model, head, audio_rows(IDS, CPU), [state])
