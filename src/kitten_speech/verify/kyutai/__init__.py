"""Verifies Kyutai TTS."""

GATE = "gate:KyutaiGate"
STANDIN = "standin:build"
