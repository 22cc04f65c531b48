"""Finds and reads the checkpoint's files, and caches what is derived from them."""
