"""Kyutai's Pocket TTS: a model for each of seven languages, run with the networks of its own package."""
