"""From codec tokens to audio: a flow makes a mel, and a vocoder shapes a source signal by it."""
