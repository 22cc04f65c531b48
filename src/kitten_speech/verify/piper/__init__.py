"""Verifies Piper."""

GATE = "gate:PiperGate"
