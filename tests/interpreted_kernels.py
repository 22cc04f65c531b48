"""Importing this lets the tiny stand-in speak through Triton's interpreter in seconds."""

from gpu_checks import interpreter

from kitten_speech.engines.kitten2.standin.lm import SHAPES

interpreter.prepare_once_a_launch()
interpreter.use_large_blocks(SHAPES["tiny"])
