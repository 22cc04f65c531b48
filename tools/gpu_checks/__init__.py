"""The sections of check_gpu.py, each a module with a function `check`, and what they share."""
