"""The two lossy files, in the formats that kittenml reads, so that `emb4` and `student_w4` can be tested."""

import json
from typing import Any

import numpy as np
import torch
from kittenml.kittentts2 import student_flow, ternary
from numpy.typing import NDArray
from scipy.linalg import hadamard
from torch import Tensor

from kitten_speech.models.kitten2.lm.qwen3 import EMBEDDING


def emb4(state: dict[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return TL2 matrices, and the embedding as one tier of evenly spaced 8-bit codes."""
    tensors = {}
    for name, tensor in state.items():
        if ternary.is_ternary(tensor):
            tensors[f"tl2/{name}"] = torch.from_numpy(_tl2(tensor))
        elif name != EMBEDDING:
            tensors[f"fp/{name}"] = tensor
    rows, width = state[EMBEDDING].shape
    rotated = state[EMBEDDING].float() @ torch.from_numpy(hadamard(width)).float() / width**0.5
    row_scale = rotated.abs().amax(1)
    tensors |= {
        "emb4/tier_map": torch.zeros(rows, dtype=torch.uint8),
        "emb4/t0_codes": ((rotated / row_scale[:, None] + 1) * 127.5).round().to(torch.uint8).flatten(),
        "emb4/t0_centers": torch.linspace(-1, 1, 256)[:, None].repeat(1, width),
        "emb4/t0_s": row_scale,
        "emb4/t0_t": torch.ones(width),
    }
    layout = json.dumps({"V": rows, "D": width, "Ks": "[256]"})
    return tensors, {"schema": "kitten_ternary_tl2_emb4_v1", "embedding_metadata": layout}


def _tl2(weight: Tensor) -> NDArray[np.uint8]:
    """Pack into blocks of 32 rows by 128 inputs: float16 scales, then four runs of ten trit triples and a pair."""
    blocks = weight.float().numpy().reshape(-1, 32, weight.shape[1] // 128, 128).transpose(0, 2, 3, 1)
    outer = blocks.shape[:2]
    fields = [np.abs(blocks).max(2).astype("<f2", order="C").view(np.uint8)]
    for run in np.split(np.sign(blocks).astype(np.int8), 4, axis=2):
        triples = 9 * run[:, :, 0:30:3] + 3 * run[:, :, 1:30:3] + run[:, :, 2:30:3]
        signs = np.packbits(triples < 0, axis=-1, bitorder="little")
        fields.append(np.concatenate([_nibbles(np.abs(triples)), signs], -1).reshape(*outer, -1))
        fields.append(_nibbles(run[:, :, 30] + 1 + 4 * (run[:, :, 31] + 1)))
    return np.ascontiguousarray(np.concatenate(fields, -1))


def _nibbles(values: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(values[..., 0::2] + 16 * values[..., 1::2].astype(np.int16), np.uint8)


def student() -> dict[str, Any]:
    """Make a very small student flow, with all of its weights left dense."""
    arch = {"encoder_num_blocks": 1, "encoder_num_up_blocks": 1, "estimator_n_blocks": 1, "estimator_num_mid_blocks": 1}
    flow = student_flow.convert_to_bitnet(student_flow.build_flow(**arch), mode="ternary", prequantised=True)
    dense = {name: tensor.half() for name, tensor in flow.state_dict().items()}
    return {"arch": arch, "mode": "ternary", "norm_input": True, "bits": 4, "quantised": {}, "dense": dense}
