"""Kokoro-82M, with its English voices."""
