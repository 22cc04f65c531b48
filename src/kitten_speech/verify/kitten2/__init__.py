"""Verifies Kitten TTS 2."""

GATE = "gate:Kitten2Gate"
BENCH = "bench:Kitten2Bench"
STANDIN = "standin.build:build"
