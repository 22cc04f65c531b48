"""The matrices of Winograd's convolution F(4, 4): 4 outputs of 4 taps from 7 products.

Multiplying two polynomials is evaluating both at enough points, multiplying there, and interpolating. A convolution
is the transpose of that. The points here are directions spread evenly over half a circle. They raise the rounding noise
by 10 dB whatever the values are, which is within 0.6 dB of the best choice.
"""

import numpy as np

STRIDE = 4
POINTS = 2 * STRIDE - 1


def _evaluation(coefficients: int) -> np.ndarray:
    """Return the matrix from a homogeneous polynomial's coefficients to its values at the points."""
    angles = np.arange(POINTS)[:, None] * np.pi / POINTS
    powers = np.arange(coefficients)
    return np.asarray(np.sin(angles) ** powers * np.cos(angles) ** powers[::-1])


# Rounded, or its zeros would be noise that differs from one LAPACK to the next.
TO_POINTS = np.ascontiguousarray(np.linalg.inv(_evaluation(POINTS)).T.round(9), np.float32)
FROM_POINTS = np.ascontiguousarray(_evaluation(STRIDE).T, np.float32)


def transform_taps(weight: np.ndarray) -> np.ndarray:
    """Turn [outputs, taps, inputs] into [outputs, POINTS, pieces of STRIDE taps, inputs]."""
    outputs, taps, inputs = weight.shape
    pieces = np.pad(weight, ((0, 0), (0, -taps % STRIDE), (0, 0))).reshape(outputs, -1, STRIDE, inputs)
    return np.asarray(np.einsum("pt,okti->opki", _evaluation(STRIDE), pieces), np.float32)


def reach(taps: int) -> int:
    """Return how far to each side lie the rows whose rounding shows in a centred layer's output: its tiles' rows."""
    before, padded_taps = (taps - 1) // 2, taps + -taps % STRIDE
    return STRIDE - 1 + max(before, padded_taps - 1 - before)
