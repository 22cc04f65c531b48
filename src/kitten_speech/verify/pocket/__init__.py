"""Verifies Pocket TTS."""
