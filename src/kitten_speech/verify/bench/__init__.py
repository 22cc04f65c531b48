"""The benchmarks of `kitten-speech bench`."""
