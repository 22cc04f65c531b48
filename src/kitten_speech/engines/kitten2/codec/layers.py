"""The tuned decoder's layers, on the C kernel. Activations are [frames, channels] throughout."""

import ctypes
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from kitten_speech.engines.kitten2 import native
from kitten_speech.engines.kitten2.pointers import address, floats, runtime

SPAN = 64
BLOCK_BYTES = SPAN * (2 * SPAN + 4)  # int16 weights, and a float32 scale for each output
MAX_FRAMES = 4096  # attention's scores live on the stack


class Layers:
    """Runs the weights that `pack` made, by their names in the checkpoint."""

    def __init__(self, weights: Mapping[str, Tensor], isa: str | None = None) -> None:
        self.weights = weights
        self.runtime, self._c = runtime(isa), native.library()
        self._runtime = ctypes.addressof(self.runtime)

    def pack(self, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """A linear or convolution weight as blocks, and its bias. Both sides are padded to whole spans."""
        weight = weight.reshape(len(weight), weight.shape[1], -1).transpose(1, 2)
        more = -len(weight) % SPAN
        bias = functional.pad(torch.zeros(len(weight)) if bias is None else bias, (0, more))
        weight = functional.pad(weight, (0, -weight.shape[2] % SPAN, 0, 0, 0, more)).contiguous()
        outputs, taps, inputs = weight.shape
        blocks = torch.empty(outputs // SPAN, taps, inputs // SPAN, BLOCK_BYTES, dtype=torch.uint8)
        self._c.ks_pack_blocks(self._runtime, floats(weight, weight.numel()), blocks.data_ptr(), outputs, taps * inputs)
        return blocks, bias

    def convolve(
        self,
        name: str,
        x: Tensor,
        *,
        before: int | None = None,
        dilation: int = 1,
        snake: str | None = None,
        plus: Tensor | None = None,
    ) -> Tensor:
        """`plus` + layer(snake(x)). A linear layer has one tap. Centred, unless `before` rows of zeros go in front."""
        blocks = self.weights[f"{name}.blocks"]
        strips, taps, groups, _ = blocks.shape
        rows, inputs, outputs, reach = x.shape[0], groups * SPAN, strips * SPAN, (taps - 1) * dilation
        before = reach // 2 if before is None else before
        if not 0 <= before <= reach:
            raise ValueError(f"{name} cannot be padded by {before}")
        if x.shape[1] % SPAN:
            x = functional.pad(x, (0, -x.shape[1] % SPAN)).contiguous()
        out = x.new_empty(rows, outputs)
        failed = self._c.ks_convolve(
            self._runtime,
            floats(x, rows * inputs),
            None if snake is None else floats(self.weights[f"{snake}.snake"], 2 * inputs),
            address(blocks, torch.uint8, strips * taps * groups * BLOCK_BYTES),
            floats(self.weights[f"{name}.bias"], outputs),
            None if plus is None else floats(plus, rows * outputs),
            out.data_ptr(),
            *(rows, inputs, outputs, taps, dilation, before),
        )
        if failed:
            raise MemoryError
        return out

    def attend(self, qkv: Tensor, relative: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """`relative` is the 2 * frames - 1 relative positions' keys, and what the queries add to meet them."""
        rows, heads = qkv.shape[0], qkv.shape[1] // (3 * SPAN)
        if not 0 < rows <= MAX_FRAMES:
            raise ValueError(f"attention takes 1 to {MAX_FRAMES} frames, not {rows}")
        out, width = qkv.new_empty(rows, heads * SPAN), heads * SPAN
        terms = (floats(relative[0], (2 * rows - 1) * width), floats(relative[1], width)) if relative else (None, None)
        if self._c.ks_attend_all(self._runtime, floats(qkv, 3 * rows * width), *terms, out.data_ptr(), rows, heads):
            raise MemoryError
        return out

    def norm(self, name: str, x: Tensor, eps: float = 1e-5) -> Tensor:
        return functional.layer_norm(x, x.shape[1:], *self.plain(name), eps)

    def plain(self, name: str) -> tuple[Tensor, Tensor]:
        """The weight and bias of a layer that stays in float32."""
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
