"""Cloned voices: their file, the user's library of them, and finding the voices that a request names."""
