"""What runs on a GPU: lm_decode=ternary, graph capture, and the compiler's set-up.

Except for `load`, these modules need no package but torch and Triton. tools/check_gpu.py relies on that.
"""
