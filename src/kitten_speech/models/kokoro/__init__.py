"""Kokoro-82M, with its voices in six languages."""
