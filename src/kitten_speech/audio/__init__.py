"""Joining chunks, and writing them out."""
