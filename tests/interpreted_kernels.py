"""Importing this lets the tiny stand-in speak through Triton's interpreter in seconds."""

from gpu_checks import interpreter

from kitten_speech.models.kitten2.cuda import audit
from kitten_speech.verify.kitten2.standin.lm import SHAPES

interpreter.skip_needless_work()
interpreter.use_large_blocks(SHAPES["tiny"])
audit.check = lambda lm: None  # it would take minutes here. It runs with kernel_twins
