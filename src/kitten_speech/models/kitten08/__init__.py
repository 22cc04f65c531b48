"""KittenTTS 0.8: four small ONNX models, whose inputs kittenml prepares."""
