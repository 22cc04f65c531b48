"""Verifies Breeze TTS 2."""

GATE = "gate:BreezeGate"
STANDIN = "standin:build"
