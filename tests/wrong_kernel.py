"""As kernel_twins, with a linear layer that forgets the residual."""

import kernel_twins  # noqa: F401

from kitten_speech.models.kitten2.cuda.kernels import linear

right = linear.linear
linear.linear = lambda x, matrix, out, add=False: right(x, matrix, out)
