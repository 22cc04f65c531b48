"""A pretend CUDA device: a CPU's arithmetic under CUDA's rules. It imports only torch and Triton.

It shows device mix-ups and work that a CUDA graph cannot hold. It shows nothing about speed, races or a GPU's bits.
"""

from pretend_cuda.children import environment
from pretend_cuda.device import install, pretend
from pretend_cuda.kernels import launch

__all__ = ["environment", "install", "launch", "pretend"]
