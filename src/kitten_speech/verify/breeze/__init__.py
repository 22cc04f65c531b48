"""Verifies Breeze TTS 2."""
