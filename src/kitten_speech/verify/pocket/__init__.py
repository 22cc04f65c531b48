"""Verifies Pocket TTS."""

GATE = "gate:PocketGate"
STANDIN = "standin:build"
