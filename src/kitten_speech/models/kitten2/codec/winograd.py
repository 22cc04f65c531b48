"""The matrices of Winograd's convolution F(4, 4): 4 outputs of 4 taps from 7 products.

Multiplying two polynomials is evaluating both at enough points, multiplying there, and interpolating. A convolution
is the transpose of that. The points here are directions spread evenly over half a circle. They raise the rounding noise
by 10 dB whatever the values are, which is within 0.6 dB of the best choice.
"""

import torch
from torch import Tensor
from torch.nn import functional

STRIDE = 4
POINTS = 2 * STRIDE - 1


def _evaluation(coefficients: int) -> Tensor:
    """From a homogeneous polynomial's coefficients to its values at the points."""
    angles = torch.arange(POINTS, dtype=torch.float64)[:, None] * torch.pi / POINTS
    powers = torch.arange(coefficients)
    return angles.sin() ** powers * angles.cos() ** powers.flip(0)


# Rounded, or its zeros would be noise that differs from one LAPACK to the next.
TO_POINTS = torch.linalg.inv(_evaluation(POINTS)).T.round(decimals=9).float().contiguous()
FROM_POINTS = _evaluation(STRIDE).T.float().contiguous()


def transform_taps(weight: Tensor) -> Tensor:
    """From [outputs, taps, inputs] to [outputs, POINTS, pieces of STRIDE taps, inputs]."""
    pieces = functional.pad(weight, (0, 0, 0, -weight.shape[1] % STRIDE)).unflatten(1, (-1, STRIDE))
    return torch.einsum("pt,okti->opki", _evaluation(STRIDE), pieces.double()).float()
