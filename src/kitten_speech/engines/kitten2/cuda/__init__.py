"""lm_decode=ternary on a GPU. But for `load`, it imports only torch and Triton, which tools/check_gpu.py relies on."""
