"""An aligner that shares nothing with the product's: CTC forced alignment with wav2vec 2.0."""

import functools
import itertools
import re

import numpy as np
import soxr
import torch
import torchaudio
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

NAME, FRAME_S = "facebook/wav2vec2-base-960h", 0.02


@functools.cache
def recognizer():
    return Wav2Vec2Processor.from_pretrained(NAME), Wav2Vec2ForCTC.from_pretrained(NAME)


@torch.inference_mode()
def word_starts(samples, rate, words):
    """The time of each word's first letter. A word is given as it is said."""
    processor, model = recognizer()
    inputs = processor(soxr.resample(samples, rate, 16000), sampling_rate=16000, return_tensors="pt")
    emissions = model(inputs.input_values).logits.log_softmax(-1)
    spelled = [re.sub(r"[^A-Z'|]", "", re.sub("[ -]", "|", word.upper())) + "|" for word in words]
    targets = torch.tensor([processor.tokenizer.convert_tokens_to_ids(list("".join(spelled)))])
    path, scores = torchaudio.functional.forced_align(emissions, targets)
    letters = torchaudio.functional.merge_tokens(path[0], scores[0])
    firsts = itertools.accumulate(map(len, spelled[:-1]), initial=0)
    return np.array([letters[first].start * FRAME_S for first in firsts])
