"""Engines turn chunks of text into waveforms. Importing this package loads none of them."""
