"""A pretend CUDA device: a CPU's arithmetic under CUDA's rules. It imports only torch and Triton.

It shows device mix-ups, streams that fail to wait for each other, and work that a CUDA graph cannot hold. It shows
nothing about speed, races inside a kernel or a GPU's bits.
"""

from pretend_cuda.children import environment
from pretend_cuda.device import install, pretend
from pretend_cuda.kernels import launch

__all__ = ["environment", "install", "launch", "pretend"]
