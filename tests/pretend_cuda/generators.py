"""The device's random generators. As on a GPU, a seed gives other numbers than it gives on the CPU."""

import torch

from pretend_cuda.memory import CUDA, names_cuda

CpuGenerator = torch.Generator
SEED_MASK = 0x5EED_C0DA


class CudaGenerator(CpuGenerator):
    device = CUDA

    def manual_seed(self, seed):
        return super().manual_seed(int(seed) ^ SEED_MASK)

    def initial_seed(self):
        return super().initial_seed() ^ SEED_MASK


class _EitherKind(type):
    def __call__(cls, device="cpu"):
        return CudaGenerator() if names_cuda(device) else CpuGenerator(device)

    def __instancecheck__(cls, instance):
        return isinstance(instance, CpuGenerator)


class Generator(metaclass=_EitherKind):
    """Takes the place of `torch.Generator`."""


default = CudaGenerator().manual_seed(0)


def for_draw(generator, on_device):
    """The generator that a draw uses, given the one that it names, if any."""
    if generator is None:
        return default if on_device else None
    expected = "cuda" if on_device else "cpu"
    if generator.device.type != expected:
        raise RuntimeError(f"Expected a '{expected}' device type for generator but found '{generator.device.type}'")
    return generator
