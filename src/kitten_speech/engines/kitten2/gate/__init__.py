"""Kitten TTS 2's part of the qualification gate."""
