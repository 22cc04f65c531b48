"""Verifies Kitten TTS 2."""
