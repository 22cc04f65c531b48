"""Kitten TTS 2: a language model that writes codec tokens, and a decoder that turns them into audio."""
