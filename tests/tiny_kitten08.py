"""A tiny network with the inputs and the files of KittenTTS 0.8."""

import json

import numpy as np
import onnx

ALIASES = {"Bella": "expr-voice-2-f", "Leo": "expr-voice-5-m"}


def write_tiny_kitten08(folder):
    """Each sample depends on its token, the style and the speed. Like the real one, it takes 512 tokens at most."""
    graph = """<ir_version: 8, opset_import: ["" : 17]>
    kitten (int64[1, N] input_ids, float[1, 256] style, float[1] speed) => (float[M] waveform) {
        zero = Constant <value_int = 0> ()
        one = Constant <value_int = 1> ()
        limit = Constant <value_ints = [512]> ()
        column = Constant <value_ints = [-1, 1]> ()
        flat = Constant <value_ints = [-1]> ()
        thrice = Constant <value_ints = [1, 3]> ()
        count = Size(input_ids)
        places = Range(zero, count, one)
        table = ConstantOfShape(limit)
        checked = Gather(table, places)
        floats = Cast <to = 1> (input_ids)
        summed = Add(floats, checked)
        ids = Reshape(summed, column)
        styles = Tile(style, thrice)
        product = Mul(ids, styles)
        scaled = Mul(product, speed)
        waves = Sin(scaled)
        waveform = Reshape(waves, flat)
    }"""
    onnx.save(onnx.parser.parse_model(graph), folder / "tiny.onnx")
    random = np.random.default_rng(0)
    np.savez(folder / "voices.npz", **{name: random.normal(size=(400, 256)).astype("f4") for name in ALIASES.values()})
    config = {"type": "ONNX2", "model_file": "tiny.onnx", "voices": "voices.npz", "voice_aliases": ALIASES}
    (folder / "config.json").write_text(json.dumps(config | {"speed_priors": {"expr-voice-2-f": 0.8}}))
    return folder
