"""Runs a module of ours with a fault planted in one family: planted_faults.py MODEL MODULE"""

import runpy
import sys

model, module = sys.argv[1:]
if model == "pocket-tts":
    from kitten_speech.models.pocket import upstream

    upstream.FADES_A_SECOND = 100
elif model == "kyutai-tts":
    from kitten_speech.models.kyutai import stream

    stream.PADDING_BETWEEN_WORDS = 12
else:
    from kitten_speech.models.breeze.streaming import StreamingDecoder

    StreamingDecoder.decode = lambda self, codes, state: self._decoder(codes)  # it forgets the earlier frames
runpy.run_module(module, run_name="__main__")
