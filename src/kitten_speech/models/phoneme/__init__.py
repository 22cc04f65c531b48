"""What the families of small ONNX models share. They turn phonemes straight into a waveform, without torch."""
