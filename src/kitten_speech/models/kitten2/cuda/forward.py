"""Qwen3's forward pass on the Triton kernels. `Qwen3.forward` is the same arithmetic, in its plain form."""

from torch import Tensor

from kitten_speech.models.kitten2.cuda.kernels import attention, head, linear, quantize
from kitten_speech.models.kitten2.cuda.kernels.quantize import Quantized
from kitten_speech.models.kitten2.cuda.weights import matrix_shape
from kitten_speech.models.kitten2.lm.dense import DenseQwen3

Model = DenseQwen3  # with the matrices of `weights`, and `UnpackingOps`


def forward(model: Model, x: Tensor, positions: Tensor, tables: Tensor) -> None:
    """Take `x` through all layers, in place. `tables` has each token's pages, or one row for all of a prompt's."""
    tokens = len(x)
    config = model.config
    eps = model.config.rms_norm_eps
    places = attention.Places(positions, *model.rotation(positions), tables)
    first = model.layers[0]
    qkv = x.new_empty(tokens, matrix_shape(first.qkv)[0])
    normed, attended, gated = (
        Quantized.empty(tokens, matrix_shape(matrix)[1], x.device) for matrix in (first.qkv, first.out, first.down)
    )
    for layer in model.layers:
        quantize.quantize(x, layer.attention_gain, eps, normed)
        linear.linear(normed, layer.qkv, qkv)
        attention.attend(qkv, layer, places, config, attended)
        linear.linear(attended, layer.out, x, add=True)
        quantize.quantize(x, layer.mlp_gain, eps, normed)
        linear.swiglu(normed, layer.gate_up, gated)
        linear.linear(gated, layer.down, x, add=True)


def score(model: Model, hidden: Tensor, rows: Tensor, logits: Tensor) -> None:
    """Write each token's logits for these rows of the embedding."""
    head.score(hidden, model.final_gain, model.config.rms_norm_eps, rows, logits)
