"""Small ONNX models that turn phonemes straight into a waveform. Nothing here imports torch."""
