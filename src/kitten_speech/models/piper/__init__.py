"""Piper: each voice is a network of its own, NAME.onnx, with NAME.onnx.json beside it."""
