"""Verifies Kokoro."""

GATE = "gate:KokoroGate"
