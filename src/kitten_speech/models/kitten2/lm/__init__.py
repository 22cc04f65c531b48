"""Our own decodes of the language model: one Qwen3 forward pass and one sampler, on the C kernel or in a CUDA graph."""
