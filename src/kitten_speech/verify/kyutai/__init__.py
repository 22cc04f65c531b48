"""Verifies Kyutai TTS."""
