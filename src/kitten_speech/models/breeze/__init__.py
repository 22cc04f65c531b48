"""Breeze TTS 2: voices from a description. Its makers ship no package, so it is built from transformers' classes."""
