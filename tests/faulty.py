"""Runs a module of ours with a fault planted in it: faulty.py FAULT MODULE"""

import itertools
import runpy
import sys

import numpy as np

from kitten_speech.audio import wav
from kitten_speech.engines.kitten2 import engine, seed, voices

fault, module = sys.argv[1:]
start, built_in, loaded, calls = (
    seed.Seed.__init__,
    voices.Voices.built_in,
    engine.Kitten2._load_language_model,
    itertools.count(),
)


def change_one_weight(self):
    loaded(self)
    self.eager.kitten.model.model.layers[1].mlp.down_proj.weight.data[9, 3] += 1


if fault == "weight":
    engine.Kitten2._load_language_model = change_one_weight
elif fault == "seed":
    seed.Seed.__init__ = lambda self, number, device: start(self, number + 1, device)
elif fault == "warm":
    seed.Seed.__init__ = lambda self, number, device: start(self, number + next(calls), device)
elif fault == "voice":
    voices.Voices.built_in = lambda self, name, job: built_in(self, "Luna", job)
elif fault == "truncation":
    wav.pcm16 = lambda samples: (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()
runpy.run_module(module, run_name="__main__")
