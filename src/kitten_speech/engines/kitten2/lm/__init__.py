"""Our own decode of the language model: one Qwen3 step and one sampler, with static shapes and no host reads."""
