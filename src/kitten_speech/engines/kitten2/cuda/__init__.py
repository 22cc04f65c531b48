"""lm_decode=ternary on a GPU.

Except for `load`, these modules need no package but torch and Triton. tools/check_gpu.py relies on that.
"""
